package blackbox

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/wire/packet"
	"gameserver.relay/relay/test/netns"
	"gameserver.relay/relay/test/rig"
)

var (
	sharedAddr  = rig.Addr("198.18.9.9:20000")
	sharedAddr6 = rig.Addr("[fd00:9::9]:20006")
)

// An edge gives a connection up after three times this much silence.
const edgeKeepalive = 2 * time.Second

// twoEdges has the test's own host route a public address to either of two edges, which are no peers. The pods have an agent.
type twoEdges struct {
	*testbed
	hosts [2]*netns.Host
	edges [2]*rig.Relay
	agent *rig.Relay
}

func withTwoEdges(t *testing.T, test func(*testing.T, *twoEdges, inPlay)) {
	t.Helper()
	inTestbed(t, true, func(t *testing.T, inner *testbed) {
		bed := &twoEdges{testbed: inner, agent: inner.startAgent()}
		require.NoError(t, errors.Join(netns.Sysctl("ipv4/ip_forward", "1"), netns.Sysctl("ipv6/conf/all/forwarding", "1")))
		for i := range bed.hosts {
			bed.hosts[i] = newHost(t, fmt.Sprint("edge", i), 2+i)
			require.NoError(t, bed.hosts[i].IP("address add 198.18.9.9/32 dev lo", "address add fd00:9::9/128 dev lo"))
			bed.start(i)
		}
		bed.balanceTo(0)
		playing := inPlay{t: t, sessions: bed.families()}
		playing.sessions[0].edgeAddr, playing.sessions[1].edgeAddr = sharedAddr, sharedAddr6
		for _, p := range playing.sessions {
			bed.joinDirect(p)
			player, server := bed.connect(p)
			playing.connections = append(playing.connections, [2]*rig.TCP{player, server})
		}
		require.Equal(t, 2, bed.edges[0].Metric("relay_offload_connections"))
		test(t, bed, playing)
	})
}

func (bed *twoEdges) start(i int) {
	route := "{protocol: tcpudp, listen: %d, to: '%s', sidecar: true, tcp-path: kernel}"
	config := rig.TempFile(bed.t, rig.RoutesFile(fmt.Sprintf(route, 20000, game), fmt.Sprintf(route, 20006, "[fd00:1::2]:7000")))
	bed.on(bed.hosts[i], func() {
		bed.edges[i] = rig.StartAt(bed.t, fmt.Sprintf("198.18.%d.2:0", 2+i),
			"serve", "--config", config, "--offload", "on", "--tcp-keepalive", edgeKeepalive.String(), "--sidecar-key-file", rig.TempFile(bed.t, rig.Key))
	})
	bed.edges[i].WaitReady()
}

func (bed *twoEdges) balanceTo(i int) {
	bed.relay = bed.edges[i]
	require.NoError(bed.t, netns.IP(fmt.Sprintf("route replace 198.18.9.9 via 198.18.%d.2", 2+i), fmt.Sprintf("route replace fd00:9::9 via fd00:%d::2", 2+i)))
}

// sendBothWays has bytes on their way in each direction, and returns the function that requires them all to arrive.
func (playing inPlay) sendBothWays() (expect func()) {
	up, down := randomBytes(30_000), randomBytes(30_001)
	for _, c := range playing.connections {
		c[0].Send(up)
		c[1].Send(down)
	}
	return func() {
		for _, c := range playing.connections {
			c[1].Expect(up)
			c[0].Expect(down)
		}
	}
}

func TestPlayGoesOnWhenAnEdgeIsCutOff(t *testing.T) {
	withTwoEdges(t, func(t *testing.T, bed *twoEdges, playing inPlay) {
		require.NoError(t, bed.hosts[0].IP("link set edge0 down"))
		expect := playing.sendBothWays()
		rig.Elapse(t, rig.Quiet, "the load balancer to notice")
		bed.balanceTo(1)
		expect()
		playing.goOn("through the other edge, from the first datagram on")
		assert.Equal(t, 2, bed.edges[1].Metric("relay_offload_connections"))
		bed.edges[0].Kill()
	})
}

// Its host is still there, and would answer both sides with resets.
func TestPlayGoesOnWhenAnEdgesProcessDies(t *testing.T) {
	withTwoEdges(t, func(t *testing.T, bed *twoEdges, playing inPlay) {
		bed.edges[0].Kill()
		playing.sendBothWays()()

		bed.start(0)
		playing.sendBothWays()()
		playing.goOn("through the next process")
		bed.edges[0].WaitMetric(2, "relay_offload_connections")
		rig.Eventually(t, "the dead process's program to go", func() (gone bool) {
			bed.on(bed.hosts[0], func() {
				gone = strings.Count(string(rig.Must(exec.Command("tc", "filter", "show", "dev", "edge0", "ingress").Output())(t)), "relay-tcp") == 1
			})
			return gone
		})

		bed.edges[0].Stop()
		playing.sendBothWays()()
		bed.balanceTo(1)
		playing.goOn("through the other edge")
	})
}

func TestFlowsMoveBetweenLiveEdgesAndBack(t *testing.T) {
	withTwoEdges(t, func(t *testing.T, bed *twoEdges, playing inPlay) {
		for _, i := range []int{1, 0, 1} {
			bed.balanceTo(i)
			playing.goOn(fmt.Sprint("through edge ", i))
		}
		// The edge that they have left gives up on them, without a reset.
		rig.Eventually(t, "the first edge to forget the connections", func() bool { return bed.edges[0].Metric("relay_offload_connections") == 0 })
		bed.edges[0].Kill()
		require.NoError(t, bed.hosts[0].IP("link set edge0 down"))
		playing.goOn("after that")
	})
}

// The edge that the player has left still gets the server's segments. If that lasted, it would take the player for dead.
// One connection never pauses, and the other is silent.
func TestRepliesFollowPlayersWhoReturnToAnEdge(t *testing.T) {
	withTwoEdges(t, func(t *testing.T, bed *twoEdges, playing inPlay) {
		bed.balanceTo(1)
		playing.goOn("through the other edge")
		bed.balanceTo(0)
		player, server := playing.connections[0][0], playing.connections[0][1]
		rig.Eventually(t, "the other edge to forget the connections", func() bool {
			for range paced(20, 5*time.Millisecond) {
				player.Exchange(server, "state")
			}
			return bed.edges[1].Metric("relay_offload_connections") == 0
		})
		playing.goOn("after that")
		assert.Equal(t, 2, bed.edges[0].Metric("relay_offload_connections"))
	})
}

func TestConnectionResumesAfterTheAgentHasRestartedToo(t *testing.T) {
	withTwoEdges(t, func(t *testing.T, bed *twoEdges, playing inPlay) {
		bed.agent.Kill()
		bed.edges[0].Kill()
		require.NoError(t, bed.hosts[0].IP("link set edge0 down"))
		bed.balanceTo(1)
		expect := playing.sendBothWays()
		rig.Elapse(t, 1500*time.Millisecond, "the edge to give up on the agent, and the player to send again")
		bed.startAgent()
		expect()
		playing.goOn("through another edge and another agent")
	})
}

func TestSegmentOfNoConnectionIsReset(t *testing.T) {
	withTwoEdges(t, func(t *testing.T, bed *twoEdges, playing inPlay) {
		bed.edges[0].Kill() // or the Pod's answer to its keepalive could be what resets the player
		bed.agent.Kill()
		bed.startAgent("--translate=off").Stop()
		bed.startAgent()
		bed.balanceTo(1)
		player := playing.connections[0][0]
		player.Send("to an agent that has lost its table")
		expectRest(t, player, "", syscall.ECONNRESET)
	})
}

func TestConnectionsFollowAFloatingAddress(t *testing.T) {
	withTwoEdges(t, func(t *testing.T, bed *twoEdges, playing inPlay) {
		bed.edges[1].Stop()
		require.NoError(t, bed.hosts[1].IP("address del 198.18.9.9/32 dev lo", "address del fd00:9::9/128 dev lo"))
		bed.start(1)
		bed.edges[0].Kill()
		require.NoError(t, bed.hosts[0].IP("link set edge0 down"))
		require.NoError(t, bed.hosts[1].IP("address add 198.18.9.9/32 dev edge1", "address add fd00:9::9/128 dev edge1 nodad"))
		rig.Elapse(t, rig.Quiet, "the address to be announced")
		bed.balanceTo(1)
		playing.goOn("through the edge that has got the address")
	})
}

func TestForgedSegmentsThroughAnotherEdgeTakeNoConnection(t *testing.T) {
	withTwoEdges(t, func(t *testing.T, bed *twoEdges, playing inPlay) {
		forged := packet.IP{Source: rig.Addr(playing.connections[0][0].LocalAddr().String()), Destination: rig.Addr("198.18.3.2:20000")}
		for _, flags := range []packet.Flags{packet.ACK, packet.SYN} {
			for _, n := range []uint32{0, 1 << 31} { // one of these fits by chance once in 60,000 runs
				bed.sendRaw(packet.Segment{IP: forged, Flags: flags, Seq: n, Ack: n, Window: 1})
				rig.Elapse(t, rig.Quiet/3, "the agent to answer")
			}
			sent := time.Now()
			bed.edges[1].WaitMetric(0, "relay_offload_connections") // which counts one while the agent is asked
			assert.Less(t, time.Since(sent), 2*edgeKeepalive, "a connection that it had taken would end only by keepalive")
			playing.goOn("after forged segments")
		}
	})
}

func TestFormerEdgeResetsNothingAfterTheAgentHasRestarted(t *testing.T) {
	withTwoEdges(t, func(_ *testing.T, bed *twoEdges, playing inPlay) {
		bed.balanceTo(1)
		playing.goOn("through the other edge")
		bed.agent.Kill()
		bed.startAgent()
		bed.balanceTo(0)
		playing.goOn("through the first edge again")
	})
}
