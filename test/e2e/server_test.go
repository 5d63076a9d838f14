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
				{Name: "websocket", PortPolicy: "None", Protocol: "TCP", ContainerPort: 8080},
			},
			// The game has no SDK. Agones leaves it Scheduled, which is enough to be published.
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

func (s server) waitRunning(t *testing.T) {
	eventually(t, s.name+" to run", func(t *assert.CollectT) {
		pod, err := s.CoreV1().Pods(s.games).Get(ctx, s.name, metav1.GetOptions{})
		require.NoError(t, err)
		require.Equal(t, corev1.PodRunning, pod.Status.Phase)
	})
}

// endpoints waits for the ready label, and returns a HOST:PORT for each port's name.
func (s server) endpoints(t *testing.T) map[string]string {
	t.Helper()
	var annotation string
	eventually(t, s.name+" to be ready", func(t *assert.CollectT) {
		gs := s.get(t)
		require.Equal(t, "true", gs.GetLabels()[readyLabel])
		annotation = gs.GetAnnotations()["gameserver.relay/endpoints"]
	})
	var list []struct {
		Name, Address string
		Port          int
	}
	require.NoError(t, json.Unmarshal([]byte(annotation), &list))
	endpoints := map[string]string{}
	for _, e := range list {
		if endpoints[e.Name] == "" {
			endpoints[e.Name] = net.JoinHostPort(e.Address, strconv.Itoa(e.Port))
		}
	}
	require.Len(t, endpoints, len(transports))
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
