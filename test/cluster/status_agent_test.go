package cluster

import (
	"net/netip"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/tool/remote"
	"gameserver.relay/relay/test/rig"
)

func TestStatusListsTheInstallsAgents(t *testing.T) {
	w := newWorld(t)
	w.control("ports: " + w.ports(0, 2))
	w.service("relay-default-1")
	w.edgePod(w.namespace, "relay")
	w.agentPod("relay", "one")
	w.agentPod("other", "two")

	tables, _, _ := w.status("-n", w.namespace)
	assert.Regexp(t, `\nAGENT +NODE +STATE .*\nrelay-agent-one +one +stopped( +-){5}\n\n`, tables)
	assert.Contains(t, tables, "Warning: an agent can't be read: relay-agent-one: the Pod isn't running (Pending)")
}

// No kubelet is here to forward a port, so `relay status SERVER` can't get this far. The e2e tests run it.
func TestStatusFindsTheNodesOfAServer(t *testing.T) {
	w := newWorld(t)
	w.edgePod(w.namespace, "relay")
	var flags remote.Flags
	set := pflag.NewFlagSet("status", pflag.ContinueOnError)
	flags.Define(set)
	require.NoError(t, set.Parse([]string{"--kubeconfig", w.Kubeconfig, "-n", w.namespace}))
	components := rig.Must(flags.Components(t.Context()))(t)

	w.launch("arena").runOn("one")
	assert.Equal(t, map[string]string{w.namespace + "/arena": "one"}, rig.Must(components.NodesOf(t.Context(), w.namespace+"/arena", nil))(t))

	member := w.selfTestPod(w.namespace, "member").runOn("two")
	w.selfTestPod(w.namespace, "unrelated").setPod("Running", "198.19.0.9")
	backends := []netip.AddrPort{rig.Addr(member.ip + ":7777")}
	assert.Equal(t, map[string]string{w.namespace + "/member": "two"}, rig.Must(components.NodesOf(t.Context(), w.namespace+"/shared:lobby", backends))(t))
}

func TestStatusFailsForAPodThatTheAgentCannotServe(t *testing.T) {
	w := newWorld(t)
	c, edge := w.control(w.fixedPool(10), "--agents"), w.edgeWithKey().WaitReady()
	agent := w.agentOn("one", w.xds())
	w.launch("plain").runOn("one").endpoint()
	w.launch("arena", withAgent).runOn("one")
	agent.WaitMetric(1, "relay_agent_pods", "failed")
	w.waitRoutes(edge, "arena", onBoth("sidecar=9359"))

	both := []string{"--admin", edge.Admin(), "--admin", agent.Admin()}
	report := w.statusReport(both...)
	assert.Len(t, report.Edges, 1)
	assert.Regexp(t, `^\[the agent \S+ can't serve `+w.namespace+`/arena: no process on the node[^\]]*\]$`, report.Errors)
	assert.Equal(t, report.Errors, w.statusReport(append(both, "arena")...).Errors)
	assert.Equal(t, report.Errors, w.statusReport("--admin", agent.Admin(), "arena").Errors)
	assert.Empty(t, w.statusReport(append(both, "plain")...).Errors)

	c.Stop()
	agent.WaitMetric(0, "relay_xds_connected")
	assert.Regexp(t, "isn't connected to a controller, so it serves no new Pod", w.statusReport("--admin", agent.Admin()).Errors)
}

func TestStatusWarnsOnceOfRoutesThatAreSpliced(t *testing.T) {
	w := newWorld(t)
	w.control(w.fixedPool(10), "--option", "tcp-path=kernel")
	edge := w.edge()
	w.launch("first").endpoint()
	w.launch("second").endpoint()
	warnings := w.statusReport("--admin", edge.Admin()).Warnings
	require.Len(t, warnings, 1)
	assert.Regexp(t, `^tcp/\d+ \(one of 2 such routes\) is spliced, though it has tcp-path: kernel: .*offload`, warnings[0])
}
