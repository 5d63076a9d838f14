package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/tool/check"
	"gameserver.relay/relay/test/rig"
)

const agentServes = "agent serves it"

// agentOn runs a real agent. No container runs here, so it fails every Pod that it is given.
func (w *world) agentOn(node, xds string, args ...string) *rig.Relay {
	return rig.Start(w.t, append([]string{"agent", "--xds", xds, "--node", node, "--sidecar-key-file", w.keyFile(), "--state-dir", w.t.TempDir(), "--drain-delay=0s"}, args...)...)
}

// agentPod creates a Pod of the chart's DaemonSet, which stays Pending.
func (w *world) agentPod(install, node string) {
	var agents appsv1.DaemonSet
	require.NoError(w.t, yaml.Unmarshal(w.render("agent/daemonset.yaml", w.namespace, install, "agent: {enabled: true}"), &agents))
	pod := &corev1.Pod{ObjectMeta: agents.Spec.Template.ObjectMeta, Spec: agents.Spec.Template.Spec}
	pod.Name, pod.Spec.NodeName = install+"-agent-"+node, node
	rig.Must(w.CoreV1().Pods(w.namespace).Create(w.t.Context(), pod, metav1.CreateOptions{}))(w.t)
}

// controlByChart runs a controller with the chart's config, for a default pool that has these options.
func (w *world) controlByChart(agents bool, options string) {
	values := fmt.Sprintf("{agent: {enabled: %t}, pools: {default: {ports: %s, publicAddresses: [%s], options: {%s}}}}", agents, w.ports(0, 10), publicIP, options)
	w.control(w.chartConfig(w.namespace, "relay", values))
}

// stage returns one stage of a report, whatever its result.
func (c checker) stage(g *game, name string) check.Finding {
	c.w.t.Helper()
	var report check.Report
	stdout, stderr, _ := c.shortTimeout().run(g.GetNamespace()+"/"+g.GetName(), "-o", "json")
	require.NoError(c.w.t, json.Unmarshal([]byte(stdout), &report), stderr)
	i := slices.IndexFunc(report.Stages, func(f check.Finding) bool { return f.Stage == name })
	require.GreaterOrEqual(c.w.t, i, 0, stdout)
	return report.Stages[i]
}

func TestCheckFindsTheAgentOfTheServersNode(t *testing.T) {
	w := newWorld(t)
	w.controlByChart(true, "agent: true")
	c := w.checker(w.edgeWithKey())
	g := w.launch("arena").runOn("one")
	w.agentPod("relay", "two")
	w.agentPod("other", "one")
	assert.Contains(t, c.fails(g, agentServes, "its node, one, has no agent"), "agent.tolerations")
	w.agentPod("relay", "one")
	w.follow(c.fails(g, agentServes, "the agent on its node, one, is down", "Pending"))

	// The pool's default doesn't apply to these, so they have no such stage.
	c.passes(w.launch("plain", annotated("agent", "false")).runOn("one"))
	c.passes(w.launch("proxied", annotated("proxy-protocol", "v2")).runOn("one"))
}

// A server with an invalid annotation keeps its last good options, whatever the others now say.
func TestCheckGoesByTheStoredAgentOption(t *testing.T) {
	for name, pool := range map[string]string{"RelayPort": "", "RelayRoute": ", name-template: '{name}.example.test'"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.control(fmt.Sprintf("pools: {default: {ports: %d, public-addresses: [%s]%s}}", w.port(0), publicIP, pool), "--agents")
			c, g := w.checker(w.edgeWithKey()), w.launch("arena", withAgent).runOn("one")
			w.scriptedAgent("one").report(g, nil)
			g.endpoint()
			g.annotate("packet-rate", "many")
			g.annotate("agent", "false")
			assert.Contains(t, c.stage(g, agentServes).Detail, "going by its ready label")
		})
	}
}

func TestCheckReadsTheAgent(t *testing.T) {
	w := newWorld(t)
	w.control(w.fixedPool(10), "--agents")
	edge := w.edgeWithKey()
	g := w.launch("arena", withAgent).runOn("one")
	w.checker(edge, w.agentOn("one", w.endpoint(portsEach-2))).fails(g, agentServes, "hasn't been told", "isn't connected to the controller")
	w.checker(edge, w.agentOn("one", w.xds())).fails(g, agentServes, "can't serve its Pod", "no process on the node")
}

// An agent serves only a real container's Pod, so these answers come from a stand-in for its admin port.
func TestCheckNotesTheAgentsPath(t *testing.T) {
	w := newWorld(t)
	w.control(w.fixedPool(10), "--agents")
	c, g := w.checker(w.edgeWithKey()), w.launch("arena", withAgent).runOn("one")
	w.scriptedAgent("one").report(g, nil)
	g.endpoint()
	admin := func(pod api.AgentPod) string {
		pod.Name = w.namespace + "/arena"
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			assert.NoError(t, json.NewEncoder(w).Encode(api.Agent{Ready: true, Pods: []api.AgentPod{pod}}))
		}))
		t.Cleanup(server.Close)
		return "--admin=" + server.Listener.Addr().String()
	}

	next := admin(api.AgentPod{State: api.PodFailed, Error: "it is a broken release"})
	f := c.with(next, admin(api.AgentPod{State: api.PodServing, Path: api.Kernel, Sessions: 3, KernelSessions: 2})).stage(g, agentServes)
	assert.Equal(t, check.Passed, f.Result)
	assert.Contains(t, f.Detail, "2 of 3 sessions in the kernel")

	c = c.with(admin(api.AgentPod{State: api.PodServing, Path: api.Userspace, PathReason: "no BPF"}))
	assert.Regexp(t, "(?s)^ok .*in userspace.*no BPF", c.stage(g, agentServes).String())
	assert.Equal(t, "on 1 edge", c.stage(g, edgeRoutes).Detail)
}

func TestCheckGoesByEventsIfItCannotReadTheAgent(t *testing.T) {
	w := newWorld(t)
	w.control(w.fixedPool(1), "--agents", "--option", "agent=true", "--quarantine=0s")
	c, agent := w.checker(w.edgeWithKey()), w.scriptedAgent("one")
	first := w.launch("first", annotated("agent", "false"))
	first.endpoint()
	g := w.launch("arena").runOn("one")
	w.waitEvent(g, "PoolFull")
	agent.report(g, errors.New("port 9359 is in use"))
	first.end()

	w.waitEvent(g, "AgentUnavailable")
	w.follow(c.fails(g, agentServes, "port 9359 is in use", "Event AgentUnavailable"))
	agent.report(g, nil)
	g.endpoint()
	assert.Regexp(t, "(?s)^ok .*going by its ready label.*its agent may be down", c.stage(g, agentServes).String())
}

func TestCheckInAnInstallWithoutAgents(t *testing.T) {
	w := newWorld(t)
	before, edge := w.control(w.fixedPool(10), "--agents"), w.edgeWithKey()
	earlier := w.launch("earlier", withAgent).runOn("one")
	w.scriptedAgent("one").report(earlier, nil)
	earlier.endpoint()
	before.Stop()
	w.controlByChart(false, "")
	c, g := w.checker(edge), w.launch("arena", withAgent).runOn("one")

	w.follow(c.fails(g, portAllocated, "agents are off"))
	c.passes(g)
	c.expect(earlier, check.Passed, "", "the game sees an edge's address", "agent.enabled")
}

func TestCheckWarnsOfOptionsThatTheEdgesCannotHonour(t *testing.T) {
	w := newWorld(t)
	w.control(fmt.Sprintf("pools: {default: {ports: %s, public-addresses: [play.example.test], options: {tcp-path: kernel, outbound: 192.0.2.1}}}", w.ports(0, 10)))
	c, g := w.checker(w.edgeWithKey()), w.launch("arena", withSidecar)
	w.waitEvent(g, "OutboundUnavailable")

	// Without a public address that it trusts, the check sends no probe.
	f := c.stage(g, edgeRoutes)
	assert.Equal(t, check.Passed, f.Result)
	require.Len(t, f.Warnings, 2)
	assert.Contains(t, f.Warnings[0], "though it has tcp-path: kernel")
	assert.Contains(t, f.Warnings[1], "Event OutboundUnavailable")
}
