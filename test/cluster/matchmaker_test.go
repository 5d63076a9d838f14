package cluster

import (
	"bufio"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/clientcmd"

	"gameserver.relay/relay/test/kube"
	"gameserver.relay/relay/test/rig"
	"gameserver.relay/relay/ticket"
)

var allocations = schema.GroupVersionResource{Group: "allocation.agones.dev", Version: "v1", Resource: "gameserverallocations"}

const allocationCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gameserverallocations.allocation.agones.dev}
spec:
  group: allocation.agones.dev
  scope: Namespaced
  names: {kind: GameServerAllocation, plural: gameserverallocations}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

// serveAllocations stands in for Agones's allocator. That is an API of its own, and here a webhook fills in each allocation's result.
func (w *world) serveAllocations() {
	ctx := w.t.Context()
	require.NoError(w.t, w.InstallCRD(ctx, rig.TempFile(w.t, allocationCRD), allocations))
	hook := httptest.NewTLSServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		var (
			review  admissionv1.AdmissionReview
			request struct {
				Spec struct{ Selectors []metav1.LabelSelector }
			}
		)
		assert.NoError(w.t, json.NewDecoder(r.Body).Decode(&review))
		assert.NoError(w.t, json.Unmarshal(review.Request.Object.Raw, &request))
		patch, _ := json.Marshal([]kube.Object{
			{"op": "add", "path": "/metadata", "value": kube.Object{"name": review.Request.UID}},
			{"op": "add", "path": "/status", "value": w.allocateAny(request.Spec.Selectors)},
		})
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true, Patch: patch, PatchType: new(admissionv1.PatchTypeJSONPatch)}
		assert.NoError(w.t, json.NewEncoder(rw).Encode(review))
	}))
	w.t.Cleanup(hook.Close)
	rig.Must(w.AdmissionregistrationV1().MutatingWebhookConfigurations().Create(ctx, &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "allocator"},
		Webhooks: []registrationv1.MutatingWebhook{{
			Name: "allocator.agones.test", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(registrationv1.SideEffectClassNoneOnDryRun),
			ClientConfig: registrationv1.WebhookClientConfig{URL: &hook.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: hook.Certificate().Raw})},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Create},
				Rule:       registrationv1.Rule{APIGroups: []string{allocations.Group}, APIVersions: []string{"v1"}, Resources: []string{allocations.Resource}},
			}},
		}},
	}, metav1.CreateOptions{}))(w.t)
}

// allocateAny allocates the first Ready server that a selector matches, and returns the allocation's status.
func (w *world) allocateAny(selectors []metav1.LabelSelector) kube.Object {
	for _, selector := range selectors {
		list, err := w.Dynamic.Resource(kube.GameServers).Namespace(w.namespace).List(w.t.Context(), metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(&selector)})
		if !assert.NoError(w.t, err) {
			break
		}
		for _, gs := range list.Items {
			if state, _, _ := unstructured.NestedString(gs.Object, "status", "state"); state == "Ready" {
				assert.NoError(w.t, w.PatchGameServer(w.t.Context(), &gs, kube.Object{"status": kube.Object{"state": "Allocated"}}))
				return kube.Object{"state": "Allocated", "gameServerName": gs.GetName(), "metadata": kube.Object{"annotations": gs.GetAnnotations()}}
			}
		}
	}
	return kube.Object{"state": "UnAllocated"}
}

// startMatchmaker runs the example with only the rights that its manifest gives it, and returns its URL.
func (w *world) startMatchmaker(keyFile string) string {
	binary := filepath.Join(w.t.TempDir(), "matchmaker")
	build := exec.Command("go", "build", "-trimpath", "-ldflags=-w", "-o", binary)
	build.Dir, build.Stderr = rig.Path("deploy/examples/matchmaker"), os.Stderr
	require.NoError(w.t, build.Run())

	for document := range strings.SplitSeq(rig.ReadFile(w.t, rig.Path("deploy/examples/matchmaker/matchmaker.yaml")), "\n---\n") {
		object := rig.Must(kube.Part(rig.TempFile(w.t, document), ""))(w.t)
		resource := object.GroupVersionKind().GroupVersion().WithResource(strings.ToLower(object.GetKind()) + "s")
		rig.Must(w.Dynamic.Resource(resource).Namespace(w.namespace).Create(w.t.Context(), object, metav1.CreateOptions{FieldValidation: "Strict"}))(w.t)
	}
	config := rig.Must(clientcmd.LoadFromFile(w.Kubeconfig))(w.t)
	for _, auth := range config.AuthInfos {
		auth.Impersonate = "system:serviceaccount:" + w.namespace + ":matchmaker"
	}
	cmd := exec.CommandContext(w.t.Context(), binary, "--listen=127.0.0.1:0", "--namespace", w.namespace, "--key-file", keyFile)
	cmd.Env = []string{"KUBECONFIG=" + rig.TempFile(w.t, string(rig.Must(clientcmd.Write(*config))(w.t)))}
	log := rig.Must(cmd.StderrPipe())(w.t)
	require.NoError(w.t, cmd.Start())
	w.t.Cleanup(func() { _ = cmd.Wait() })
	line, _ := bufio.NewReader(log).ReadString('\n')
	_, address, listens := strings.Cut(strings.TrimSpace(line), "listening on ")
	require.True(w.t, listens, line)
	return "http://" + address + "/join"
}

func TestExampleMatchmaker(t *testing.T) {
	w := newWorld(t)
	w.serveAllocations()
	w.setTicketKeys(rig.Key)
	w.control(w.onePort("tickets: true"))
	w.edge()
	keyFile := rig.TempFile(t, w.ticketKeys(w.namespace))
	address := w.startMatchmaker(keyFile)
	ask := func(player string) (status int, answer struct{ Endpoint, Ticket string }) {
		response, err := http.PostForm(address, url.Values{"player": {player}})
		require.NoError(t, err)
		defer func() { _ = response.Body.Close() }()
		if response.StatusCode == http.StatusOK {
			require.NoError(t, json.NewDecoder(response.Body).Decode(&answer))
		}
		return response.StatusCode, answer
	}
	join := func(player, server string) {
		status, answer := ask(player)
		require.Equal(t, http.StatusOK, status)
		given := rig.Must(ticket.Parse(answer.Ticket))(t)
		assert.Equal(t, player, given.Claims().Player)
		w.joinWith(answer.Endpoint, server+"/7777", given)
	}

	inFleet := labelled(map[string]string{poolLabel: "default", "agones.dev/fleet": "arena"})
	w.create("arena-0", inFleet) // which has no Pod, and so no ready label
	w.launch("another-fleet").endpoint()
	rig.Eventually(t, "an allocation that finds no server", func() bool { status, _ := ask("alice"); return status == http.StatusServiceUnavailable })
	w.launch("arena-1", inFleet).endpoint()
	status, _ := ask("alice,bob")
	assert.Equal(t, http.StatusBadRequest, status)
	join("alice", "arena-1")

	w.setTicketKeys(strings.Repeat("another ", 8) + "key")
	rig.WriteFile(t, keyFile, w.ticketKeys(w.namespace))
	w.launch("arena-2", inFleet).endpoint()
	join("bob", "arena-2")
}
