package status

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/tool/remote"
)

func agentWith(name string, pods ...api.AgentPod) agentReading {
	return agentReading{name: name, node: "node-" + name, status: &api.Agent{Version: "1.0", Ready: true, XDS: &api.XDS{Connected: true}, Pods: pods}}
}

func (a agentSample) report(server string) Report {
	r := Report{Install: "relay/relay", Server: server, Agents: a.agents(server)}
	r.diagnoseAgents()
	return r
}

var (
	served = api.AgentPod{Name: "games/arena", State: api.PodServing, Path: api.Kernel, Sessions: 5, KernelSessions: 4}
	broken = api.AgentPod{Name: "games/lobby", State: api.PodFailed, Error: "port 9359\x1b[2J is in use"}
)

func TestManyAgentsAreFolded(t *testing.T) {
	a := agentSample{readings: []agentReading{agentWith("bad", served, broken), {name: "down", err: fmt.Errorf("down: %w", remote.ErrNotRunning)}}}
	for i := range maxAgentRows - 2 {
		a.readings = append(a.readings, agentWith(fmt.Sprint("good", i), served))
	}
	assert.Regexp(t, `\ngood7 +node-good7 +ready +1.0 +\S+ +1 +5 +4\n`, a.report("").tables())

	a.readings = append(a.readings, agentReading{name: "far"})
	tables := a.report("").tables()
	assert.Regexp(t, `\nbad +node-bad +ready .* 1, and 1 failed +5 +4\ndown +- +stopped( +-){5}\n`+
		`Agents that are ready: 8 of 11, with 8 Pods and 40 sessions, 32 of them in the kernel\nAgents that weren't read: 1 of 11`, tables)
	assert.Contains(t, tables, `Error: "the agent bad can't serve games/lobby: port 9359\x1b[2J is in use"`)
	assert.Contains(t, tables, "Warning: an agent can't be read: down: the Pod isn't running")
	assert.NotContains(t, tables, "games/arena")
}

func TestAnOutageOfEveryAgentStaysShort(t *testing.T) {
	var a agentSample
	for i := range 50 {
		r := agentWith(fmt.Sprint(i), broken)
		r.status.XDS.Connected = false
		a.readings = append(a.readings, r)
	}
	report := a.report("")
	assert.Len(t, report.Errors, 2*(maxListed+1))
	assert.Subset(t, report.Errors, []string{"45 more Pods have failed", "45 more agents aren't connected"})
	assert.Equal(t, maxAgentRows, strings.Count(report.agents(), stale))
	assert.Contains(t, report.agents(), "Other agents that need attention: 40")
}

func TestAServersReportHasOnlyItsPods(t *testing.T) {
	slow := api.AgentPod{Name: "games/world-0", State: api.PodServing, Path: api.Userspace, PathReason: "--translate is off"}
	a := agentSample{readings: []agentReading{agentWith("a", served, broken, slow)}}
	report := a.report("games/arena")
	assert.Equal(t, []api.AgentPod{served}, report.Agents[0].Pods)
	assert.Empty(t, report.Errors)
	assert.Len(t, a.report("games/lobby").Errors, 1)

	a.serverPods = map[string]string{slow.Name: "node-a"}
	assert.Regexp(t, `\ngames/world-0 +a +serving +userspace +0 +0 +--translate is off\n`, a.report("games/shared").tables())
}

func TestReadsOfAgentsAreBounded(t *testing.T) {
	var requests atomic.Int32
	admin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		assert.NoError(t, json.NewEncoder(w).Encode(api.Agent{Ready: true}))
	}))
	defer admin.Close()
	var components remote.Components
	for i := range 2000 {
		components.Agents = append(components.Agents, remote.Agent{Client: api.At(admin.Listener.Addr().String()), Ready: i > 0})
	}
	notRunning := func(context.Context) (net.Conn, error) { return nil, remote.ErrNotRunning }
	components.Agents = append(components.Agents, remote.Agent{Client: api.NewClient("last", notRunning), Stopped: true})

	agents := readAgents(t.Context(), components, nil, "").agents("")
	require.Len(t, agents, 2001)
	assert.EqualValues(t, maxAgentReads, requests.Load())
	assert.Equal(t, []string{notRead, ready, stopped}, []string{agents[0].State, agents[1].State, agents[2000].State})

	plain := sample{{routes: []api.Route{{Name: "games/arena", Options: "sidecar=false"}}}}
	assert.Empty(t, readAgents(t.Context(), components, plain, "games/arena").readings)
}

func TestOneEdgeIsEnoughForOutboundTraffic(t *testing.T) {
	edge := func(name string, outbound api.Outbound, pathReason string) reading {
		r := arena(20000, "open", 0, 0)
		r.Outbound, r.PathReason = &outbound, pathReason
		return reading{name: name, edge: api.Edge{Ready: true}, routes: []api.Route{r}}
	}
	owner, other := edge("owner", api.Outbound{Accepted: true, Packets: 7}, ""), edge("other", api.Outbound{Error: "no such address"}, "no offload")
	for _, s := range []sample{{owner, other}, {other, owner}} {
		report := s.since(nil, remote.Components{}, "")
		assert.Equal(t, &api.Outbound{Accepted: true, Packets: 7}, report.Routes[0].Outbound)
		assert.Equal(t, []string{"udp/20000 is spliced, though it has tcp-path: kernel: on other: no offload"}, report.Warnings)
	}
	assert.Contains(t, sample{other, other}.since(nil, remote.Components{}, "").Warnings, "udp/20000 has no edge that can send its outbound traffic: no such address")
}
