package blackbox

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/forward/rawip"
	"gameserver.relay/relay/internal/wire/packet"
	"gameserver.relay/relay/test/netns"
	"gameserver.relay/relay/test/rig"
)

func kernelRoute(listen int, to, options string) string {
	return fmt.Sprintf("{protocol: tcp, listen: %d, to: '%s', tcp-path: kernel, %s}", listen, to, options)
}

// kernelBed has an edge that forwards TCP in the kernel, from port 20000 to game and from 20006 to its IPv6 address.
type kernelBed struct {
	*testbed
	edge    rig.Configured
	agent   *rig.Relay // may be nil
	options string     // of every route
	tcp     *rig.TCPServer
}

// withKernelTCP runs a test without an agent and with one.
func withKernelTCP(t *testing.T, test func(*testing.T, *kernelBed), args ...string) {
	t.Helper()
	t.Parallel()
	for _, name := range []string{"plain", "agent"} {
		t.Run(name, func(t *testing.T) {
			inTestbed(t, true, func(t *testing.T, inner *testbed) {
				bed := &kernelBed{testbed: inner, tcp: inner.tcpServer("[::]:7000")}
				if name == "agent" {
					bed.agent, bed.options = bed.startAgent(), "sidecar: true, "
				}
				bed.edge = bed.serveFile(bed.routes(""), append(args, "--sidecar-key-file", rig.TempFile(t, rig.Key))...)
				test(t, bed)
			})
		})
	}
}

func (bed *kernelBed) routes(options string) []string {
	return []string{kernelRoute(20000, game, bed.options+options), kernelRoute(20006, "[fd00:1::2]:7000", bed.options+options)}
}

func (bed *kernelBed) open(to netip.AddrPort) (player, server *rig.TCP) {
	bed.t.Helper()
	bed.on(bed.players, func() { player = rig.Dial(bed.t, to.String()) })
	return player, bed.tcp.Next()
}

func (bed *testbed) refused(to netip.AddrPort) (refused bool) {
	bed.on(bed.players, func() { refused = rig.Refused(bed.t, to.String()) })
	return refused
}

// sendRaw sends a segment from the players' host, with any source.
func (bed *testbed) sendRaw(segments ...packet.Segment) {
	bed.on(bed.players, func() {
		raw := rig.Must(rawip.Open())(bed.t)
		defer raw.Close()
		for _, s := range segments {
			require.NoError(bed.t, raw.SendSegment(s))
		}
	})
}

func TestKernelCarriesAConnectionWithoutTheProcess(t *testing.T) {
	withKernelTCP(t, func(t *testing.T, bed *kernelBed) {
		for i, dialled := range []netip.AddrPort{edgeAddr, edgeAddr6} {
			player, server := bed.open(dialled)
			assert.Equal(t, bed.agent != nil, player.LocalAddr().String() == server.RemoteAddr().String(), "the game sees the player")
			bed.edge.WaitMetric(1, "relay_offload_connections")
			route := bed.edge.Routes()[i]
			assert.Equal(t, []any{api.Kernel, "", int64(1)}, []any{route.Path, route.PathReason, route.Sessions})
			bulk := randomBytes(4 << 20)
			bed.edge.Paused(func() {
				server.Exchange(player, "the server speaks first")
				go func() { _, _ = player.Write([]byte(bulk)); _ = player.CloseWrite() }()
				expectRest(t, server, bulk, nil)
				server.Send("after a half-close")
				require.NoError(t, server.Close())
				expectRest(t, player, "after a half-close", nil)
			})
			bed.edge.WaitMetric(0, "relay_sessions")
			route = bed.edge.Routes()[i]
			assert.Equal(t, uint64(len("the server speaks first")+len(bulk)), route.Bytes.ToServer)
			assert.Equal(t, uint64(len("the server speaks firstafter a half-close")), route.Bytes.ToPlayer)
		}
		assert.Equal(t, 2, bed.edge.Metric("relay_sessions_opened_total"))
		assert.Zero(t, bed.edge.Metric("relay_drops_total"))
	})
}

func TestKernelPassesResetsAndIgnoresForgedOnes(t *testing.T) {
	withKernelTCP(t, func(t *testing.T, bed *kernelBed) {
		for _, fromPlayer := range []bool{true, false} {
			a, b := bed.open(edgeAddr)
			ip := packet.IP{Source: rig.Addr(a.LocalAddr().String()), Destination: edgeAddr}
			bed.sendRaw(packet.Segment{IP: ip, Flags: packet.RST, Seq: 1}, packet.Segment{IP: ip, Flags: packet.SYN, Seq: 1})
			rig.Consistently(t, time.Second+rig.Quiet, "it is open, while the edge holds the SYN and after", func() bool { return bed.edge.Metric("relay_offload_connections") == 1 })
			if a.Exchange(b, "still here"); !fromPlayer {
				a, b = b, a
			}
			require.NoError(t, errors.Join(a.SetLinger(0), a.Close()))
			expectRest(t, b, "", syscall.ECONNRESET)
			bed.edge.WaitMetric(0, "relay_sessions")
		}
	})
}

func TestPlayerReconnectsFromTheSamePortThroughTheKernel(t *testing.T) {
	withKernelTCP(t, func(t *testing.T, bed *kernelBed) {
		for range 3 {
			player, server := bed.dial("198.18.0.2:5000", edgeAddr), bed.tcp.Next()
			player.Exchange(server, "hello")
			require.NoError(t, errors.Join(player.SetLinger(0), player.Close()))
			expectRest(t, server, "", syscall.ECONNRESET)
		}
		assert.Equal(t, 3, bed.edge.Metric("relay_sessions_opened_total"))
	})
}

func TestKernelConnectionsHaveLimitsAndEvictions(t *testing.T) {
	withKernelTCP(t, func(t *testing.T, bed *kernelBed) {
		bed.edge.SetRoutes(bed.routes("max-server-sessions: 1")...)
		player, server := bed.open(edgeAddr)
		player6, server6 := bed.open(edgeAddr6)
		player.Exchange(server, "hello")
		rig.Eventually(t, "the cap", func() bool { return bed.refused(edgeAddr) })
		assert.Equal(t, 1, bed.edge.Metric("relay_drops_total", "server_session_limit"))

		bed.edge.SetRoutes(bed.routes("deny: 198.18.0.0/24")...)
		expectRest(t, player, "", syscall.ECONNRESET)
		expectRest(t, server, "", syscall.ECONNRESET)
		assert.True(t, bed.refused(edgeAddr))
		assert.Equal(t, []int{1, 1}, []int{bed.edge.Metric("relay_sessions_evicted_total", "denied"), bed.edge.Metric("relay_drops_total", "denied")})

		// A route that goes back to splice keeps its connections, and one that is removed doesn't.
		bed.edge.SetRoutes(strings.Replace(bed.routes("")[1], "kernel", "splice", 1))
		player6.Exchange(server6, "still here")
		spliced, _ := bed.open(edgeAddr6)
		assert.Equal(t, []int{2, 1}, []int{bed.edge.Metric("relay_sessions"), bed.edge.Metric("relay_offload_connections")})
		bed.edge.SetRoutes()
		for _, c := range []*rig.TCP{player6, server6, spliced} {
			expectRest(t, c, "", syscall.ECONNRESET)
		}
	})
}

func TestSYNFloodDoesNotKeepPlayersOut(t *testing.T) {
	withKernelTCP(t, func(t *testing.T, bed *kernelBed) {
		require.NoError(t, netns.IP("route add 198.19.0.0/16 via 198.18.0.2"))
		bed.edge.SetRoutes(bed.routes("max-server-sessions: 10, session-rate: off")...)
		player, server := bed.open(edgeAddr)
		for round := range 10 {
			var flood []packet.Segment
			for i := range 100 {
				source := netip.AddrPortFrom(netip.AddrFrom4([4]byte{198, 19, byte(round), byte(i)}), 1000)
				flood = append(flood, packet.Segment{IP: packet.IP{Source: source, Destination: edgeAddr}, Flags: packet.SYN, Window: 1000},
					packet.Segment{IP: packet.IP{Source: source, Destination: edgeAddr}, Flags: packet.ACK, Seq: 1, Ack: 1})
			}
			bed.sendRaw(flood...)
			player.Exchange(server, "unaffected")
		}
		newcomer, accepted := bed.open(edgeAddr)
		newcomer.Exchange(accepted, "admitted")
		assert.Less(t, bed.edge.Metric("relay_sessions"), 600)
		bed.edge.WaitMetric(2, "relay_sessions")
	})
}

func TestFailingBackendClosesAKernelConnection(t *testing.T) {
	withKernelTCP(t, func(t *testing.T, bed *kernelBed) {
		bed.edge.SetRoutes(kernelRoute(20001, pod(7001), bed.options), kernelRoute(20002, pod(7002), bed.options))
		bed.on(bed.pods, func() { block(t, "tcp dport 7002") })
		assert.True(t, bed.refused(edge(20001)))
		assert.True(t, bed.refused(edge(20002)))
		bed.edge.WaitMetric(1, "relay_drops_total", "connect_refused")
		bed.edge.WaitMetric(1, "relay_drops_total", "connect_timeout")
		bed.edge.WaitMetric(0, "relay_sessions")
	}, "--connect-timeout", "2s")
}

func TestKernelKeepaliveFindsDeadPeersOnly(t *testing.T) {
	withKernelTCP(t, func(t *testing.T, bed *kernelBed) {
		quietPlayer, quietServer := bed.open(edgeAddr6)
		writer, stalled := bed.open(edgeAddr6)
		unread := fill(t, writer)
		_, serverOfDeadPlayer := bed.open(edgeAddr)
		require.NoError(t, bed.players.IP("address del 198.18.0.2/24 dev players"))
		expectRest(t, serverOfDeadPlayer, "", syscall.ECONNRESET)
		bed.edge.WaitMetric(2, "relay_sessions")
		stalled.Expect(unread)
		quietPlayer.Exchange(quietServer, "still here")
	}, "--tcp-keepalive", "1s")
}

func TestWhatTheKernelCannotCarryIsSpliced(t *testing.T) {
	withKernelTCP(t, func(t *testing.T, bed *kernelBed) {
		player, server := bed.open(rig.Addr("[fd00::1]:20000"))
		player.Exchange(server, "from IPv6 to IPv4")
		assert.Contains(t, bed.edge.Routes()[0].PathReason, "different IP families")
		player, server = bed.tcp.Connect(public)
		player.Exchange(server, "from the edge's own host")
		assert.Zero(t, bed.edge.Metric("relay_offload_connections"))

		if bed.agent != nil {
			bed.agent.Kill()
			bed.startSidecar()
			player, server = bed.open(edgeAddr)
			assert.Equal(t, player.LocalAddr().String(), server.RemoteAddr().String())
			assert.Contains(t, bed.edge.Routes()[0].PathReason, "no agent")
		}
	})
}

func TestKernelWaitsForASlowAgentsFirstAnswer(t *testing.T) {
	inTestbed(t, true, func(t *testing.T, bed *testbed) {
		agent, server := bed.startAgent(), bed.tcpServer(game)
		edge := bed.serveFile([]string{kernelRoute(20000, game, "sidecar: true")}, "--sidecar-key-file", rig.TempFile(t, rig.Key))
		agent.Signal(syscall.SIGSTOP)
		time.AfterFunc(rig.Quiet, func() { agent.Signal(syscall.SIGCONT) })
		bed.dial("198.18.0.2:0", edgeAddr).Exchange(server.Next(), "hello")
		assert.Equal(t, 1, edge.Metric("relay_offload_connections"))
	})
}

func TestKernelLeavesSegmentsThatTheHostRoutes(t *testing.T) {
	withKernelTCP(t, func(t *testing.T, bed *kernelBed) {
		require.NoError(t, netns.Sysctl("ipv4/ip_forward", "1"))
		beyond := bed.tcpServer(pod(20000))
		player := bed.dial("198.18.0.2:0", rig.Addr(pod(20000)))
		player.Exchange(beyond.Next(), "past the edge")
		assert.Zero(t, bed.edge.Metric("relay_sessions_opened_total"))

		require.NoError(t, player.Close())
		bed.edge.Stop()
		assert.NotContains(t, string(rig.Must(exec.Command("tc", "qdisc").Output())(t)), "clsact")
	})
}

func TestKernelConnectionsCrossSmallerLinks(t *testing.T) {
	t.Parallel()
	for _, options := range []string{"", "sidecar: true"} {
		t.Run(cmp.Or(options[:min(len(options), 7)], "plain"), func(t *testing.T) {
			inRoutedTestbed(t, "agent-offload", func(t *testing.T, bed *routedTestbed) {
				bed.relay.Stop()
				bed.serveFile([]string{kernelRoute(20000, game, options), kernelRoute(20006, "[fd00:1::2]:7000", options)}, "--sidecar-key-file", rig.TempFile(t, rig.Key))
				bed.narrow(bed.playersRouter, "players", 0, 2)
				require.NoError(t, bed.podsRouter.IP("route add 198.18.1.2 dev pods mtu lock 1290", "route add fd00:1::2 dev pods mtu lock 1290"))
				bed.setMTU(bed.podsRouter, "to-pods", 1400)
				tcp := bed.tcpServer("[::]:7000")
				for from, to := range map[string]string{"198.18.0.2:0": "198.18.10.1:20000", "[fd00::2]:0": "[fd00:10::1]:20006"} {
					player, server := bed.dial(from, rig.Addr(to)), tcp.Next()
					player.Exchange(server, randomBytes(50_000))
				}
				assert.Equal(t, 2, bed.relay.Metric("relay_offload_connections"))
			})
		})
	}
}

func TestTakeOverKeepsKernelConnections(t *testing.T) {
	withKernelTCP(t, func(t *testing.T, bed *kernelBed) {
		bed.edge.Stop()
		old, replace := serveTwice(t, "--config", bed.edge.Path, "--offload", "on", "--sidecar-key-file", rig.TempFile(t, rig.Key))
		player, server := bed.open(edgeAddr)
		old.WaitMetric(1, "relay_offload_connections")
		next := replace()
		player.Exchange(server, randomBytes(100_000))
		assert.Equal(t, 1, next.Metric("relay_offload_connections"))
		assert.Equal(t, 1, strings.Count(string(rig.Must(exec.Command("tc", "filter", "show", "dev", "players", "ingress").Output())(t)), "relay-tcp"))
		rig.Configured{Relay: next, Path: bed.edge.Path}.SetRoutes()
		expectRest(t, player, "", syscall.ECONNRESET)
		expectRest(t, server, "", syscall.ECONNRESET)
	})
}

func TestKernelPathIsRefusedWhereItCanNeverApply(t *testing.T) {
	for want, route := range map[string]string{
		"needs --offload":       kernelRoute(20000, game, ""),
		"a PROXY header":        kernelRoute(20000, game, "proxy-protocol: v2"),
		"balanced route":        kernelRoute(20000, game+"+"+pod(7001), ""),
		"first bytes":           kernelRoute(20000, game, "names: [a.example.com]"),
		"for a route with TCP":  strings.Replace(kernelRoute(20000, game, ""), "protocol: tcp", "protocol: udp", 1),
		"one of splice, kernel": strings.Replace(kernelRoute(20000, game, ""), "kernel", "bpf", 1),
	} {
		offload := "auto"
		if want == "needs --offload" {
			offload = "off"
		}
		out, err := rig.Command(t.Context(), "config", "validate", rig.TempFile(t, rig.RoutesFile(route)), "--", "--offload", offload).CombinedOutput()
		require.Error(t, err)
		assert.Contains(t, string(out), want)
	}
}

// A tenant chooses the sidecar's port, and a node's NAT gives other Pods source ports outside the ephemeral range.
func TestKernelLeavesOtherHostsSegmentsFromAnAgentsPortNumber(t *testing.T) {
	inTestbed(t, true, func(t *testing.T, bed *testbed) {
		bed.serveFile([]string{kernelRoute(20000, game, "sidecar: 443")}, "--sidecar-key-file", rig.TempFile(t, rig.Key))
		var tap net.PacketConn
		bed.on(bed.players, func() { tap = rig.Must(net.ListenPacket("ip4:tcp", "198.18.0.2"))(t) })
		defer tap.Close() //nolint:errcheck // it is only read
		bed.sendRaw(packet.Segment{IP: packet.IP{Source: rig.Addr("198.18.0.2:443"), Destination: netip.AddrPortFrom(edgeAddr.Addr(), 2000)}, Flags: packet.ACK})
		require.NoError(t, tap.SetDeadline(time.Now().Add(rig.Patience)))
		_, _, err := tap.ReadFrom(make([]byte, 100))
		require.NoError(t, err, "the host's reset, which shows that it got the segment")
	})
}
