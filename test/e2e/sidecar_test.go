//go:build e2e

package e2e

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"gameserver.relay/relay/internal/version"
	"gameserver.relay/relay/test/kube"
	"gameserver.relay/relay/test/rig"
)

func TestSidecar(t *testing.T) {
	needNode(t) // elsewhere a player's own address may be translated
	r := newRelease(t, "restricted")
	r.kubectl(t, "label", "--overwrite", "namespace", r.games, "pod-security.kubernetes.io/enforce=privileged")

	// These are the manual's steps.
	derive := exec.Command("sh", "-c", `printf %s "$0" | openssl dgst -sha256 -hmac "$1" -r | cut -d' ' -f1`, r.games, rig.Key)
	for namespace, key := range map[string]string{r.namespace: rig.Key, r.games: string(rig.Must(derive.Output())(t))} {
		r.kubectl(t, "--namespace", namespace, "create", "secret", "generic", "relay-sidecar", "--from-literal=key="+key)
	}
	r.upgrade(t, "edge.sidecarKeySecret=relay-sidecar", "controller.replicas=1", "pools."+pool+".ports=25000-25009")
	s := r.startServer(t, "knowing", exampleSidecar(t))
	r.waitServices(t, 1)
	r.provision(t)
	match := s.play(t, 3)
	match.requireRealAddresses(t)

	edges := r.pods(t, "edge")
	busy := edges[slices.IndexFunc(edges, func(pod corev1.Pod) bool {
		return !strings.Contains(r.metrics(pod), "\nrelay_sessions{protocol=\"udp\"} 0\n")
	})]
	r.kubectl(t, "--namespace", r.namespace, "delete", "pod", busy.Name, "--force", "--grace-period=0")
	_ = exec.Command(variable(t, "E2E_NODECTL"), "kill-container", containerID(busy)).Run() // the kubelet may have been quicker
	match.udp().waitRecovered(t)
	match.udp().requireRealAddresses(t)
	s.play(t, 1).requireRealAddresses(t)
}

// exampleSidecar gives a server what the example Fleet has for its sidecar.
func exampleSidecar(t *testing.T) func(*unstructured.Unstructured) {
	text := strings.Replace(rig.ReadFile(t, rig.Path("deploy/examples/sidecar.yaml")), "your-registry/relay:"+version.Release, variable(t, "E2E_IMAGE"), 1)
	template := rig.Must(kube.Part(rig.TempFile(t, text), "spec.template"))(t)
	return func(gs *unstructured.Unstructured) {
		for _, path := range []string{"metadata.annotations", "spec.template.spec.initContainers", "spec.template.spec.volumes"} {
			value, found, _ := unstructured.NestedFieldCopy(template.Object, strings.Split(path, ".")...)
			require.True(t, found, path)
			require.NoError(t, unstructured.SetNestedField(gs.Object, value, strings.Split(path, ".")...))
		}
	}
}
