//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/cli"
	"gameserver.relay/relay/internal/tool/check"
	"gameserver.relay/relay/internal/tool/status"
	"gameserver.relay/relay/test/rig"
)

// relay runs a command in this process, as on an operator's machine.
func (r *release) relay(t require.TestingT, args ...string) string {
	stdout, stderr, exit := r.tryRelay(args...)
	require.Zero(t, exit, "relay %s\n%s%s", args, stdout, stderr)
	return stdout
}

func (r *release) tryRelay(args ...string) (out, errorOut string, exit int) {
	if !onNode() { // the cluster may have other installs
		args = append(args, "--relay-namespace", r.namespace)
	}
	var stdout, stderr bytes.Buffer
	exit = cli.Main(append(args, "--kubeconfig", r.kubeconfig), cli.Env{Stdout: &stdout, Stderr: &stderr, LookupEnv: func(string) (string, bool) { return "", false }})
	return stdout.String(), stderr.String(), exit
}

// requireStatusAndCheck reads every edge by port-forward, while a match is played on a server.
func (r *release) requireStatusAndCheck(t *testing.T, s server, m match) {
	name, edges := r.games+"/"+s.name, len(r.pods(t, "edge"))

	var report status.Report
	require.NoError(t, json.Unmarshal([]byte(r.relay(t, "status", "-o", "json")), &report))
	require.Len(t, report.Edges, edges)
	for _, edge := range report.Edges {
		require.Empty(t, edge.Error)
	}
	assert.Len(t, report.Controllers, len(r.pods(t, "controller")))
	assert.True(t, slices.ContainsFunc(report.Controllers, func(c status.Controller) bool { return c.State == "leader" }), "%+v", report.Controllers)
	assert.NotEmpty(t, report.Pools)
	assert.True(t, slices.ContainsFunc(report.Routes, func(route status.Route) bool {
		return route.Name == name && route.Protocol == "udp" && route.Edges == edges && route.Sessions >= int64(len(m.udp())) && route.PerSecond.Packets.ToPlayer > 0
	}), "%+v", report.Routes)

	m.requireNoLoss(t)
	table := r.relay(t, "status", name)
	t.Log("relay status\n", table)
	for _, p := range m {
		assert.Contains(t, table, p.addresses()[0], "the address that the game sees")
		if onNode() { // elsewhere there may be a NAT
			assert.Regexp(t, p.address+" .*"+p.addresses()[0], table)
		}
	}

	stages := r.relay(t, "check", "-n", r.games, s.name)
	t.Log("relay check\n", stages)
	assert.Contains(t, stages, fmt.Sprintf("on %d edge", edges))
	assert.Equal(t, len(transports), strings.Count(stages, "answered in"))

	// These rights refuse a WebSocket, which takes the verb get, so this goes by SPDY.
	r.grantDocumentedRoles(t, "operator")
	eventually(t, "a check with the manual's rights", func(t *assert.CollectT) {
		var verdict check.Report
		require.NoError(t, json.Unmarshal([]byte(r.relay(t, "check", name, "--as", "operator", "--relay-namespace", r.namespace, "-o", "json")), &verdict))
		require.Equal(t, check.Passed, verdict.Result)
	})

	eventually(t, "every port-forward to be closed", func(t *assert.CollectT) {
		stacks := make([]byte, 8<<20)
		require.NotContains(t, string(stacks[:runtime.Stack(stacks, true)]), "spdy")
	})
}

func (r *release) grantDocumentedRoles(t *testing.T, user string) {
	_, roles, _ := strings.Cut(rig.ReadFile(t, rig.Path("docs/debugging.md")), "```yaml\n")
	roles, _, _ = strings.Cut(roles, "```")
	roles = strings.NewReplacer("namespace: relay}", "namespace: "+r.namespace+"}", "namespace: games}", "namespace: "+r.games+"}").Replace(roles)
	r.kubectl(t, "apply", "--filename", rig.TempFile(t, roles))
	for _, namespace := range []string{r.namespace, r.games} {
		r.kubectl(t, "--namespace", namespace, "create", "rolebinding", user, "--role=relay-check", "--user="+user)
	}
}
