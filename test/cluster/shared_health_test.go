package cluster

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"gameserver.relay/relay/test/rig"
)

func TestSharedPortShowsDeadAndDrainingPods(t *testing.T) {
	w := newWorld(t)
	w.control(w.fixedPool(10), "--pods")
	edge := w.edge()
	pod := w.apply("shared.yaml", "spec.template").pod("a", "health-check=tcp")
	pod.endpoint()
	waitRoute := func(state, health string) {
		t.Helper()
		rig.Eventually(t, "the route to be "+state, func() bool {
			r := edge.Routes()
			return len(r) == 1 && r[0].State == state && len(r[0].Health) == 1 && r[0].Health[0].State == health
		})
	}
	waitRoute("open", "alive")

	pod.annotate("health-port", "9")
	waitRoute("dead", "dead")
	dialAndIdentify(t, w.endpoint(0))
	w.checker(edge).fails(pod, "edges have the route", "fails the health check", "nothing listens on the port")

	pod.setReady(corev1.ConditionFalse)
	w.waitBackends(edge, 0, 1)
	r := edge.Routes()[0]
	assert.Equal(t, "unresolved", r.State)
	assert.Equal(t, map[netip.AddrPort]int64{r.Draining[0]: 1}, r.DrainingSessions)
}

func TestHealthCheckKeepsOffANodesOtherPorts(t *testing.T) {
	w := newWorld(t)
	w.control(w.fixedPool(10), "--pods", "--allow-host-network")
	edge, set := w.edge(), w.apply("shared.yaml", "spec.template")
	require.NoError(t, unstructured.SetNestedField(set.template.Object, true, "spec", "hostNetwork"))
	pod := set.pod("a", "health-check=tcp")
	w.waitBackends(edge, 1, 0)
	assert.Len(t, edge.Routes()[0].Health, 1)
	pod.annotate("health-port", "9")
	rig.Eventually(t, "the check to be turned off", func() bool { return edge.Routes()[0].Health == nil })
	assert.Contains(t, w.waitEvent(pod, "OptionIgnored"), "on the host network")
}
