package blackbox

import (
	"errors"
	"net/netip"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/test/rig"
)

// inPlay is a UDP player and a TCP player of each family.
type inPlay struct {
	t           *testing.T
	sessions    []pairing
	connections [][2]*rig.TCP
}

func (bed *testbed) startPlaying(join func(pairing) netip.AddrPort) inPlay {
	playing := inPlay{t: bed.t, sessions: bed.families()}
	for _, p := range playing.sessions {
		join(p)
		player, server := bed.connect(p)
		playing.connections = append(playing.connections, [2]*rig.TCP{player, server})
	}
	return playing
}

func (playing inPlay) goOn(when string) {
	playing.t.Helper()
	for _, p := range playing.sessions {
		require.Equal(playing.t, p.player.Addr(), p.player.RoundTrip(p.edgeAddr, p.server, when))
	}
	for _, c := range playing.connections {
		c[0].Exchange(c[1], when)
	}
}

// recover sends until each UDP player is heard again.
func (playing inPlay) recover() {
	for _, p := range playing.sessions {
		p.player.SendUntil(p.edgeAddr, p.server, "the player to be heard again", onlyFrom(playing.t, p.player.Addr()))
	}
}

// onlyFrom is for SendUntil, and fails the test on any other source.
func onlyFrom(t *testing.T, want netip.AddrPort) func(netip.AddrPort) bool {
	return func(source netip.AddrPort) bool {
		require.Equal(t, want, source)
		return true
	}
}

func waitState(t *testing.T, agent *rig.Relay, state string) {
	t.Helper()
	agent.WaitMetric(1, "relay_agent_pods", state)
}

func TestKilledAgentDropsNoPlayer(t *testing.T) {
	withAgentOnBothPaths(t, func(t *testing.T, bed *testbed, agent *rig.Relay) {
		playing := bed.startPlaying(bed.joinDirect)
		agent.Kill()
		playing.goOn("with no agent")
		agent = bed.startAgent()
		playing.goOn("with the next agent")
		assert.Equal(t, 4, agent.Metric("relay_agent_kernel_sessions"), "it has taken the table over")

		for _, c := range playing.connections {
			require.NoError(t, errors.Join(c[0].Close(), c[1].Close()))
		}
		agent.WaitMetric(2, "relay_agent_kernel_sessions")
		require.NotEmpty(t, bed.traces())
		agent.Stop()
		assert.Empty(t, bed.traces())
	})
}

func TestUpgradeOfTheAgentDropsNoPlayer(t *testing.T) {
	withAgent(t, false, func(t *testing.T, bed *testbed, old *rig.Relay) {
		playing, next := bed.startPlaying(bed.joinDirect), bed.startAgent()
		waitState(t, next, api.PodStandby)
		rig.Consistently(t, rig.Quiet, "the old agent serves until it is stopped", func() bool { return podsOf(t, old)[0].State == api.PodServing })

		exited := make(chan error)
		old.Signal(syscall.SIGTERM)
		go func() { exited <- old.Wait() }()
		for done := false; !done; {
			playing.goOn("during the upgrade")
			select {
			case err := <-exited:
				require.NoError(t, err)
				done = true
			default:
			}
		}
		waitState(t, next, api.PodServing)
		playing.goOn("after it")
		bed.joinDirect(pairing{bed.player(), playing.sessions[0].server, edgeAddr})
		assert.Equal(t, 5, next.Metric("relay_agent_kernel_sessions"))
	}, "--drain-timeout", "1h")
}

func TestNewAgentStandsByThoughTheOldIsSlowToAnswer(t *testing.T) {
	withAgent(t, false, func(t *testing.T, bed *testbed, old *rig.Relay) {
		var next *rig.Relay
		old.Paused(func() {
			next = rig.Launch(t, "127.0.0.1:0", bed.agentArgs()...)
			next.WaitLog("can't serve the Pod, and will try again")
		})
		waitState(t, next.WaitStarted(), api.PodStandby)
	})
}

func TestOldAgentKeepsItsConnectionsInUserspace(t *testing.T) {
	withAgent(t, false, func(t *testing.T, bed *testbed, old *rig.Relay) {
		playing := bed.startPlaying(func(p pairing) netip.AddrPort { return p.player.RoundTrip(p.edgeAddr, p.server, "hello") })
		next := bed.startAgent("--translate=off")
		old.Signal(syscall.SIGTERM)
		waitState(t, next, api.PodServing)
		waitState(t, old, api.PodDraining)
		playing.goOn("through both")
		player, server := bed.connect(playing.sessions[0])

		for _, c := range playing.connections {
			require.NoError(t, errors.Join(c[0].Close(), c[1].Close()))
		}
		require.NoError(t, old.Wait())
		playing.connections = [][2]*rig.TCP{{player, server}}
		playing.goOn("after the old one has gone")
		next.Stop()
		assert.Empty(t, bed.traces())
	}, "--translate=off", "--drain-timeout", "1h")
}

func TestStoppedAgentLeavesOnlyWhatConnectionsNeed(t *testing.T) {
	withAgentOnBothPaths(t, func(t *testing.T, bed *testbed, agent *rig.Relay) {
		playing := bed.startPlaying(bed.joinDirect)
		agent.Stop()
		playing.goOn("between two agents")

		agent = bed.startAgent()
		for _, c := range playing.connections {
			require.NoError(t, errors.Join(c[0].Close(), c[1].Close()))
		}
		playing.connections = nil
		agent.WaitMetric(2, "relay_agent_kernel_sessions")
		agent.Stop()
		require.Empty(t, bed.traces())

		// The edge still leaves the header out, and has to find that its translations are gone.
		agent = bed.startAgent()
		playing.recover()
		agent.Paused(func() { playing.goOn("in the kernel again") })

		agent.Stop()
		bed.startSidecar()
		playing.recover()
		playing.goOn("through a sidecar")
	})
}

func TestAgentWithNoSuccessorServesItsPlayersToTheEnd(t *testing.T) {
	withAgent(t, false, func(t *testing.T, bed *testbed, agent *rig.Relay) {
		bed.relay.Stop()
		bed.startEdge(rig.Key, "true", "--idle-timeout", "2s")
		p := bed.families()[0]
		bed.joinDirect(p)
		agent.Signal(syscall.SIGTERM)
		agent.WaitMetric(1, "relay_draining")
		rig.Consistently(t, 3*time.Second, "the player plays", func() bool { return p.player.RoundTrip(edgeAddr, p.server, "still") == p.player.Addr() })
		require.NoError(t, agent.Wait())
		assert.Empty(t, bed.traces())
	}, "--drain-timeout", "1h")
}

func TestOneAgentServesSeveralNamespaces(t *testing.T) {
	needRoot(t)
	inTestbed(t, false, func(t *testing.T, bed *testbed) {
		second, untouched := &testbed{t: t, pods: newHost(t, "second", 2)}, &testbed{t: t, pods: newHost(t, "third", 3)}
		bed.startAgent("--netns", second.pods.Path())
		bed.serveFile([]string{"{protocol: udp, listen: 20000, to: '" + game + "', sidecar: true}", "{protocol: udp, listen: 20001, to: '198.18.2.2:7000', sidecar: true}"},
			"--sidecar-key-file", rig.TempFile(t, rig.Key))
		player := bed.player()
		assert.Equal(t, player.Addr(), bed.joinDirect(pairing{player, bed.server(game), edgeAddr}))
		assert.Equal(t, player.Addr(), bed.joinDirect(pairing{player, second.server("198.18.2.2:7000"), edge(20001)}))
		assert.NotEmpty(t, second.traces())
		assert.Empty(t, untouched.traces())
	})
}
