package cluster

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"gameserver.relay/relay/test/rig"
)

func TestServerWhoseAgentIsLostStopsBeingReady(t *testing.T) {
	w := newWorld(t)
	w.control(w.fixedPool(10), "--agents", "--pods", "--option", "agent=true")
	edge, lost, other := w.edgeWithKey(), w.scriptedAgent("one"), w.scriptedAgent("two")
	set := w.apply("shared.yaml", "spec.template")
	a, b := set.pod("a").runOn("one"), set.pod("b").runOn("two")
	lost.report(a, nil)
	other.report(b, nil)
	a.endpoint()
	g := w.launch("arena").runOn("one")
	lost.report(g, nil)
	endpoint := g.endpoint()
	optingIn := w.launch("late", annotated("agent", "false")).runOn("one")
	optingIn.endpoint()
	optingIn.annotate("agent", "true")

	waitMembers := func(n int) {
		t.Helper()
		rig.Eventually(t, "the shared port's backends", func() bool { return len(edge.Routes()[0].Backends) == n })
	}
	waitMembers(2)

	lost.stop()
	time.Sleep(55 * time.Second)
	require.True(t, g.ready() && a.ready())
	rig.Eventually(t, "the labels to go", func() bool { return !g.ready() && !a.ready() })
	waitMembers(1)
	assert.Equal(t, endpoint, g.published())
	w.waitRoutes(edge, "arena", onBoth("sidecar=9359"))
	assert.True(t, b.ready() && optingIn.ready())

	back := w.scriptedAgent("one")
	back.report(g, nil)
	back.report(a, nil)
	assert.Equal(t, endpoint, g.endpoint())
	waitMembers(2)
}

func TestRunningServerSwitchesOnceItsAgentServesIt(t *testing.T) {
	for name, c := range map[string]struct {
		config func(*world) string
		routes func(options string) map[string]string
	}{
		"own port": {func(w *world) string { return w.fixedPool(10) }, onBoth},
		"by token": {func(w *world) string { return w.onePort("token-size: 12") }, func(o string) map[string]string { return map[string]string{"udp": o} }},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			leader, edge := w.control(c.config(w)), w.edgeWithKey()
			g := w.launch("arena").runOn("one")
			g.endpoint()
			leader.Stop()

			w.control(c.config(w), "--agents", "--option", "agent=true").WaitMetric(1, "relay_xds_edges", "current")
			agent := w.scriptedAgent("one")
			agent.waitPods("arena")
			rig.Consistently(t, time.Second, "the route stays plain", func() bool { return edge.Routes()[0].Options == "" && g.ready() })
			agent.report(g, nil)
			w.waitRoutes(edge, "arena", c.routes("sidecar=9359"))
			assert.True(t, g.ready())
		})
	}
}

func TestOptInBeforeTheEdgesHaveTheKey(t *testing.T) {
	w := newWorld(t)
	w.control(w.fixedPool(10), "--agents")
	edge, g := w.edge(), w.launch("arena").runOn("one")
	endpoint, player := g.endpoint(), g.join()
	g.annotate("agent", "true")
	w.scriptedAgent("one").report(g, nil)
	assert.Contains(t, w.waitEvent(g, "PortUnavailable"), "--sidecar-key-file")
	rig.Eventually(t, "the withdrawal", func() bool { return !g.ready() })
	player.requireStillConnected()
	edge.Stop()
	w.edgeWithKey()
	assert.Equal(t, endpoint, g.endpoint())
}

func TestPodThatOptsOutStaysListedUntilAnAgentCanCleanIt(t *testing.T) {
	w := newWorld(t)
	w.control(w.fixedPool(10), "--agents")
	edge, alive, dead := w.edgeWithKey(), w.scriptedAgent("one"), w.scriptedAgent("two")
	a, b, c := w.launch("a", withAgent).runOn("one"), w.launch("b", withAgent).runOn("two"), w.launch("c", withAgent).runOn("two")
	alive.report(a, nil)
	dead.report(b, nil)
	dead.report(c, nil)
	for _, g := range []*game{c, b, a} {
		g.endpoint()
	}
	dead.stop()
	for _, g := range []*game{c, b, a} {
		g.annotate("agent", nil)
	}
	w.waitRoutes(edge, "a", onBoth(""))
	alive.requirePods(5*time.Second, "a")
	alive.waitPods()

	next := w.scriptedAgent("two")
	next.requirePods(time.Second, "b", "c")
	c.deletePod()
	next.waitPods("b")
	next.report(b, nil)
	next.waitPods()
}

func TestEachMemberOfASharedPortChoosesItsAgent(t *testing.T) {
	w := newWorld(t)
	w.control(w.fixedPool(10), "--agents", "--pods")
	edge, agent := w.edgeWithKey(), w.scriptedAgent("one")
	set := w.apply("shared.yaml", "spec.template")
	member := func(name, hasSidecar, hasAgent string) *game {
		for option, value := range map[string]string{"sidecar": hasSidecar, "agent": hasAgent} {
			require.NoError(t, unstructured.SetNestedField(set.template.Object, value, "metadata", "annotations", "gameserver.relay/"+option))
		}
		return set.pod(name).runOn("one")
	}
	oldest := member("a", "true", "false")
	oldest.endpoint()
	next, neither := member("b", "false", "true"), member("c", "false", "false")
	assert.Contains(t, w.waitEvent(neither, "InvalidOption"), "needs the agent or a sidecar on port 9359")
	agent.waitPods("matchmaker-b")
	w.waitBackends(edge, 1, 2)
	next.requireUnpublished()
	agent.report(next, nil)
	next.endpoint()
	w.waitBackends(edge, 2, 1)

	// The port now takes its options from a Pod with the agent.
	member("d", "true", "false").endpoint()
	oldest.deletePod()
	w.waitBackends(edge, 2, 1)
	agent.requirePods(time.Second, "matchmaker-b")
	assert.Contains(t, edge.Routes()[0].Options, "sidecar=9359")
	neither.requireUnpublished()
}

func TestSharedPortSwitchesOnceEveryAgentServes(t *testing.T) {
	w := newWorld(t)
	c, edge := w.control(w.fixedPool(10), "--pods"), w.edgeWithKey()
	set := w.apply("shared.yaml", "spec.template")
	a, b := set.pod("a").runOn("one"), set.pod("b").runOn("one")
	a.endpoint()
	b.endpoint()
	switched := func() bool { return strings.Contains(edge.Routes()[0].Options, "sidecar=9359") }
	c.Stop()

	c = w.control(w.fixedPool(10), "--pods", "--agents", "--option", "agent=true")
	c.WaitMetric(1, "relay_xds_edges", "current")
	agent := w.scriptedAgent("one")
	agent.waitPods("matchmaker-a", "matchmaker-b")
	agent.report(a, nil)
	rig.Consistently(t, time.Second, "the route stays plain", func() bool { return !switched() && len(edge.Routes()[0].Backends) == 2 })
	agent.report(b, nil)
	rig.Eventually(t, "the switch", switched)
	c.Stop()

	w.control(w.fixedPool(10), "--pods", "--agents").WaitMetric(1, "relay_xds_agents")
	rig.Eventually(t, "the switch back", func() bool { return !switched() })
	agent.requirePods(time.Second, "matchmaker-a", "matchmaker-b")
	assert.True(t, a.ready() && b.ready())
}
