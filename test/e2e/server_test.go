//go:build e2e

package e2e

import (
	"encoding/json"
	"net"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"gameserver.relay/relay/test/kube"
	"gameserver.relay/relay/test/rig"
)

const readyLabel = "gameserver.relay/ready"

// server is a GameServer that runs ./game. It takes two public ports.
type server struct {
	*release
	name string
}

// startServer creates a GameServer. Without Agones, it also makes the Pod.
func (r *release) startServer(t *testing.T, name string, edits ...func(*unstructured.Unstructured)) server {
	image := variable(t, "E2E_GAME_IMAGE")
	gs := &unstructured.Unstructured{Object: kube.Object{
		"apiVersion": "agones.dev/v1",
		"kind":       "GameServer",
		"metadata":   kube.Object{"name": name, "labels": kube.Object{"gameserver.relay/pool": pool}},
		"spec": kube.Object{
			"ports": []kube.Port{
				{Name: "udp", PortPolicy: "None", Protocol: "UDP", ContainerPort: 7777},
				{Name: "tcp", PortPolicy: "None", Protocol: "TCP", ContainerPort: 7777},
				{Name: "websocket", PortPolicy: "None", Protocol: "TCP", ContainerPort: 8081},
			},
			"health": kube.Object{"disabled": true},
			"template": kube.Object{"spec": kube.Object{"containers": []kube.Object{
				{"name": "game", "image": image, "resources": kube.Object{"requests": kube.Object{"cpu": "50m"}}}, // or it gets what is left over
			}}},
		},
	}}
	if !r.hasAgones {
		gs.Object["status"] = kube.Object{"state": "Ready"}
	}
	for _, edit := range edits {
		edit(gs)
	}
	gs = rig.Must(r.Dynamic.Resource(kube.GameServers).Namespace(r.games).Create(ctx, gs, metav1.CreateOptions{}))(t)
	if !r.hasAgones {
		pod := kube.PodFor(gs)
		spec, _, _ := unstructured.NestedMap(gs.Object, "spec", "template", "spec")
		require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(spec, &pod.Spec))
		rig.Must(r.CoreV1().Pods(r.games).Create(ctx, pod, metav1.CreateOptions{}))(t)
	}
	return server{r, name}
}

func (s server) get(t require.TestingT) *unstructured.Unstructured {
	gs, err := s.Dynamic.Resource(kube.GameServers).Namespace(s.games).Get(ctx, s.name, metav1.GetOptions{})
	require.NoError(t, err)
	return gs
}

func (s server) waitRunning(t *testing.T) (pod *corev1.Pod) {
	eventually(t, s.name+" to run", func(t *assert.CollectT) {
		var err error
		pod, err = s.CoreV1().Pods(s.games).Get(ctx, s.name, metav1.GetOptions{})
		require.NoError(t, err)
		require.Equal(t, corev1.PodRunning, pod.Status.Phase)
	})
	return pod
}

// annotate takes kubectl's arguments: NAME=VALUE sets an annotation, and NAME- removes it.
func (s server) annotate(t *testing.T, changes ...string) {
	s.kubectl(t, append([]string{"--namespace", s.games, "annotate", "--overwrite", "gameserver", s.name}, changes...)...)
}

func (s server) waitEvent(t *testing.T, reason string) {
	t.Helper()
	var message string
	eventually(t, "the Event "+reason, func(t *assert.CollectT) {
		list, err := s.CoreV1().Events(s.games).List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.name=" + s.name + ",reason=" + reason})
		require.NoError(t, err)
		require.NotEmpty(t, list.Items)
		message = list.Items[0].Message
	})
	t.Logf("%s: %s", reason, message)
}

// endpoint is an entry of the annotation gameserver.relay/endpoints.
type endpoint struct {
	Name, Address string
	Port          int
}

func (e endpoint) String() string { return net.JoinHostPort(e.Address, strconv.Itoa(e.Port)) }

// published waits for the ready label, and returns every address of every port.
func (s server) published(t *testing.T) (list []endpoint) {
	t.Helper()
	var annotation string
	eventually(t, s.name+" to be ready", func(t *assert.CollectT) {
		gs := s.get(t)
		require.Equal(t, "true", gs.GetLabels()[readyLabel])
		annotation = gs.GetAnnotations()["gameserver.relay/endpoints"]
	})
	require.NoError(t, json.Unmarshal([]byte(annotation), &list))
	return list
}

// endpoints waits for the ready label, and returns a HOST:PORT for each port's name.
func (s server) endpoints(t *testing.T) map[string]string {
	t.Helper()
	endpoints := map[string]string{}
	for _, e := range s.published(t) {
		if endpoints[e.Name] == "" {
			endpoints[e.Name] = e.String()
		}
	}
	for _, transport := range transports {
		require.Contains(t, endpoints, transport)
	}
	return endpoints
}

// delete waits until the GameServer is gone.
func (s server) delete(t *testing.T) {
	servers := s.Dynamic.Resource(kube.GameServers).Namespace(s.games)
	require.NoError(t, servers.Delete(ctx, s.name, metav1.DeleteOptions{}))
	if !s.hasAgones {
		if err := s.CoreV1().Pods(s.games).Delete(ctx, s.name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
			require.NoError(t, err)
		}
	}
	eventually(t, s.name+" to be deleted", func(t *assert.CollectT) {
		_, err := servers.Get(ctx, s.name, metav1.GetOptions{})
		require.True(t, apierrors.IsNotFound(err), "got %v", err)
	})
}

// claims counts the RelayPorts that the server holds.
func (s server) claims(t require.TestingT) (n int) {
	list, err := s.Dynamic.Resource(kube.RelayPorts).Namespace(s.namespace).List(ctx, metav1.ListOptions{})
	require.NoError(t, err)
	for _, port := range list.Items {
		owner, _, _ := unstructured.NestedString(port.Object, "spec", "owner", "name")
		state, _, _ := unstructured.NestedString(port.Object, "spec", "state")
		if owner == s.name && state == "Claimed" {
			n++
		}
	}
	return n
}
