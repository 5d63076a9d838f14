//go:build e2e

package e2e

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"gameserver.relay/relay/test/kube"
	"gameserver.relay/relay/test/rig"
)

func TestDedicatedService(t *testing.T) {
	r := newRelease(t, "restricted")
	r.upgrade(t, "edge.replicas=0", "controller.replicas=1", "pools."+pool+".ports=26000-26009", "pools."+pool+".dedicated.allowLabels={example.com/*}")
	s := r.startServer(t, "alone", func(gs *unstructured.Unstructured) {
		gs.SetAnnotations(rig.Must(kube.Part(rig.Path("deploy/examples/dedicated.yaml"), "spec.template"))(t).GetAnnotations())
	})
	services := func(t require.TestingT) []corev1.Service {
		list, err := r.CoreV1().Services(r.games).List(ctx, metav1.ListOptions{LabelSelector: "example.com/team=arena"})
		require.NoError(t, err)
		return list.Items
	}
	eventually(t, "the server's Service", func(t *assert.CollectT) { require.Len(t, services(t), 1) })
	r.provisionEach(t, services(t))
	s.play(t, 1).requireNoLoss(t) // with no edge to go through

	r.uninstall(t) // so that it is Kubernetes that collects it
	s.delete(t)
	eventually(t, "the Service to go with its server", func(t *assert.CollectT) { require.Empty(t, services(t)) })
}

// TestStatefulSet has a real controller make the Pod again, and the chart's own permissions.
func TestStatefulSet(t *testing.T) {
	r := newRelease(t, "restricted")
	r.upgrade(t, "sources.agones=false", "sources.pods=true", "edge.replicas=1", "controller.replicas=1", "pools."+pool+".ports=27000-27009")
	r.waitServices(t, 1)
	r.provision(t)
	r.applyExample(t, "statefulset.yaml")
	join := func() (endpoint string) {
		eventually(t, "the Pod to be ready", func(t *assert.CollectT) {
			pod, err := r.CoreV1().Pods(r.games).Get(ctx, "world-1", metav1.GetOptions{})
			require.NoError(t, err)
			require.Equal(t, "true", pod.Labels[readyLabel])
			endpoint = pod.Annotations["gameserver.relay/endpoint"]
		})
		match{newPlayer(t, netip.Addr{}, "udp", endpoint, "world-1")}.requireNoLoss(t)
		return endpoint
	}
	before := join()
	r.kubectl(t, "--namespace", r.games, "delete", "pod", "world-1")
	assert.Equal(t, before, join())
	r.uninstall(t)
	assert.NotContains(t, rig.Must(r.CoreV1().Pods(r.games).Get(ctx, "world-1", metav1.GetOptions{}))(t).Labels, readyLabel)
}
