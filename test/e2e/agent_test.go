//go:build e2e

package e2e

import (
	"encoding/json"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"gameserver.relay/relay/internal/tool/status"
)

const agentAnnotation = "gameserver.relay/agent"

func TestAgent(t *testing.T) {
	needNode(t) // elsewhere a player's own address may be translated
	r := newAgentRelease(t)
	s := r.startServer(t, "knowing", func(gs *unstructured.Unstructured) {
		gs.SetAnnotations(map[string]string{agentAnnotation: "true"})
	})
	network := s.recordNetwork(t)
	r.upgrade(t, "edge.replicas=1", "edge.workers=1")
	r.waitServices(t, 1)
	r.provision(t)

	// A connection waits only a moment for an agent that has yet to answer its worker, so a UDP player goes first.
	match := match{newPlayer(t, netip.Addr{}, "udp", s.endpoints(t)["udp"], s.name)}
	s.waitDirect(t, match)
	match = append(match, s.play(t, 2)...)
	s.waitDirect(t, match)
	match.requireRealAddresses(t)
	network.requireChanged(t)

	match.leave()
	r.uninstall(t)
	network.waitOriginal(t)
	r.requireNoKey(t)
}

// newAgentRelease has agents, which don't linger once a test's players have left.
func newAgentRelease(t *testing.T) *release {
	r := newRelease(t, "privileged")
	r.set("agent.enabled=true", "agent.drainDelay=2s", "edge.idleTimeout=5s", "controller.replicas=1", "pools."+pool+".ports=27000-27019")
	return r
}

func (r *release) requireNoKey(t *testing.T) {
	out, err := r.command("kubectl", "--namespace", r.namespace, "get", "secret", "relay-sidecar-key", "--ignore-not-found", "--output=name").Output()
	require.NoError(t, err)
	assert.Empty(t, string(out))
}

// agent returns the one that stays on the games' node.
func (r *release) agent(t require.TestingT) corev1.Pod {
	agents := slices.DeleteFunc(r.pods(t, "agent"), func(pod corev1.Pod) bool { return pod.Spec.NodeName != "node" || pod.DeletionTimestamp != nil })
	require.Len(t, agents, 1)
	return agents[0]
}

// sessions returns the server's, as relay status lists them, by the player's address.
func (s server) sessions(t require.TestingT) map[string]status.Session {
	var report status.Report
	stdout, stderr, _ := s.tryRelay("status", s.games+"/"+s.name, "-o", "json") // it fails while a test keeps the controller away
	require.NoError(t, json.Unmarshal([]byte(stdout), &report), stderr)
	sessions := map[string]status.Session{}
	for _, session := range report.Sessions {
		sessions[session.Player.String()] = session
	}
	return sessions
}

// waitDirect waits until the edges and the agent agree that the Pod's kernel translates each player's packets.
func (s server) waitDirect(t *testing.T, m match) {
	t.Helper()
	eventually(t, "the sessions of "+s.name+" to be direct", func(t *assert.CollectT) {
		sessions := s.sessions(t)
		for _, p := range m {
			assert.True(t, sessions[p.address].Direct, "%s: %+v", p.name, sessions[p.address])
		}
		agent := s.agent(t)
		assert.GreaterOrEqual(t, int(metric(scrape(&agent), "relay_agent_kernel_sessions")), len(m))
	})
}
