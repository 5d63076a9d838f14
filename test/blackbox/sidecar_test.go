package blackbox

import (
	"fmt"
	"net"
	"net/netip"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/test/netns"
	"gameserver.relay/relay/test/rig"
)

var sidecarPort = rig.Addr(pod(9359))

// withSidecar has a sidecar among the pods, which is sent these ports:
//
//	20000 to 7000 and 20001 to 7001, over IPv4
//	20006 to 7000, over IPv6
func withSidecar(t *testing.T, test func(t *testing.T, bed *testbed, sidecar *rig.Relay), args ...string) {
	t.Helper()
	inTestbed(t, false, func(t *testing.T, bed *testbed) {
		sidecar := bed.startSidecar(args...)
		bed.startEdge(rig.Key, "true")
		test(t, bed, sidecar)
	})
}

func (bed *testbed) startSidecar(args ...string) (sidecar *rig.Relay) {
	keys := rig.TempFile(bed.t, strings.ToUpper(rig.Key)+"\r\n"+rig.Key)
	bed.on(bed.pods, func() {
		sidecar = rig.StartAt(bed.t, pod(0), append([]string{"sidecar", "--key-file", keys}, args...)...)
	})
	return sidecar
}

func (bed *testbed) startEdge(key, sidecar string, args ...string) {
	route := "{protocol: tcpudp, listen: %s, to: '%s', sidecar: " + sidecar + "}"
	bed.serveFile([]string{fmt.Sprintf(route, "20000-20001", game+"-7001"), fmt.Sprintf(route, "20006", "[fd00:1::2]:7000")},
		append(args, "--sidecar-key-file", rig.TempFile(bed.t, key))...)
}

func (bed *testbed) dial(from string, to netip.AddrPort) (player *rig.TCP) {
	bed.on(bed.players, func() { player = rig.DialFrom(bed.t, from, to.String()) })
	return player
}

// rules counts the sidecar's routing rules.
func (bed *testbed) rules() (n int) {
	bed.on(bed.pods, func() {
		for _, family := range []string{"-4", "-6"} {
			n += strings.Count(string(rig.Must(exec.Command("ip", family, "rule").Output())(bed.t)), "9359:")
		}
	})
	return n
}

func unmapped(a netip.AddrPort) netip.AddrPort { return netip.AddrPortFrom(a.Addr().Unmap(), a.Port()) }

func TestSidecarShowsThePlayerInEveryPairing(t *testing.T) {
	withSidecar(t, func(t *testing.T, bed *testbed, _ *rig.Relay) { showsThePlayerInEveryPairing(t, bed) })
}

func showsThePlayerInEveryPairing(t *testing.T, bed *testbed) {
	udp, tcp := bed.server("[::]:7000"), bed.tcpServer("[::]:7000")
	for _, port := range []uint16{20000, 20006} {
		for from, to := range map[string]string{"198.18.0.2:0": "198.18.0.1", "[fd00::2]:0": "fd00::1"} {
			dialled, player := netip.AddrPortFrom(netip.MustParseAddr(to), port), bed.udp(bed.players, from)
			for _, size := range []int{0, 1, 1400, 65507 - 41} {
				assert.Equal(t, player.Addr(), unmapped(player.RoundTrip(dialled, udp, randomBytes(size))))
			}
			udp.Send(player.Addr(), randomBytes(65507))
			player.Expect(randomBytes(65507))

			playerConn, serverConn := bed.dial(from, dialled), tcp.Next()
			assert.Equal(t, playerConn.LocalAddr().String(), serverConn.RemoteAddr().String())
			serverConn.Send("the server speaks first")
			playerConn.Expect("the server speaks first")
			bulk := randomBytes(1 << 20)
			go func() { _, _ = playerConn.Write([]byte(bulk)); _ = playerConn.CloseWrite() }()
			assert.Equal(t, bulk, rig.Must(serverConn.Rest())(t))
			serverConn.Send("after a half-close")
			require.NoError(t, serverConn.Close())
			assert.Equal(t, "after a half-close", rig.Must(playerConn.Rest())(t))
		}
	}
	assert.True(t, rig.Refused(t, edge(20001).String()), "nothing listens there")
}

func TestSidecarWithAnIPv4Game(t *testing.T) {
	withSidecar(t, func(t *testing.T, bed *testbed, _ *rig.Relay) { worksWithAnIPv4Game(t, bed) })
}

func worksWithAnIPv4Game(t *testing.T, bed *testbed) {
	var wildcard *rig.UDP
	bed.on(bed.pods, func() { wildcard = rig.AdoptUDP(t, rig.Must(net.ListenUDP("udp4", &net.UDPAddr{Port: 7000}))(t)) })
	bound, player := bed.server(pod(7001)), bed.player()
	assert.Equal(t, player.Addr(), player.RoundTrip(edgeAddr, wildcard, "game"))
	assert.Equal(t, player.Addr(), player.RoundTrip(edge(20001), bound, "and query, from one socket"))
	assert.Equal(t, player.Addr(), player.RoundTrip(edgeAddr, wildcard, "game"))

	seen := bed.udp(bed.players, "198.18.0.2:7000").RoundTrip(edgeAddr, wildcard, "from the game's own port")
	assert.Equal(t, player.Addr().Addr(), seen.Addr())

	for _, port := range []string{"20000", "20006"} {
		standIn := bed.player6().RoundTrip(rig.Addr("[fd00::1]:"+port), wildcard, "from IPv6")
		assert.True(t, netip.MustParsePrefix("240.0.0.0/5").Contains(standIn.Addr()), standIn)
	}

	// Two players in one home have one stand-in, and a client may always send from the same port.
	require.NoError(t, bed.players.IP("address add fd00::3/64 dev players nodad"))
	one, two, dialled := bed.udp(bed.players, "[fd00::2]:5000"), bed.udp(bed.players, "[fd00::3]:5000"), rig.Addr("[fd00::1]:20000")
	first := one.RoundTrip(dialled, wildcard, "one")
	assert.NotEqual(t, first, two.RoundTrip(dialled, wildcard, "two"))
	assert.Equal(t, first, one.RoundTrip(dialled, wildcard, "one"))
}

func TestSidecarLeavesTheGameItsPort(t *testing.T) {
	withSidecar(t, func(_ *testing.T, bed *testbed, sidecar *rig.Relay) {
		early := bed.udp(bed.players, "198.18.0.2:7000")
		early.Send(edgeAddr, "before the game has started")
		sidecar.WaitMetric(1, "relay_packets_total", "to_server")
		bed.player().RoundTrip(edgeAddr, bed.server("[::]:7000"), "hello")
	})
}

func TestSidecarKeepsOrderFromTheFirstDatagram(t *testing.T) {
	withSidecar(t, func(_ *testing.T, bed *testbed, sidecar *rig.Relay) {
		server, player := bed.server(game), bed.player()
		sidecar.Paused(func() {
			for i := range 100 {
				player.Send(edgeAddr, fmt.Sprint(i))
			}
			bed.relay.WaitMetric(100, "relay_packets_total", "to_server")
		})
		for i := range 100 {
			server.Expect(fmt.Sprint(i))
		}
		sidecar.WaitMetric(100, "relay_packets_total", "to_server")
	})
}

func TestPlayerOutlivesAnEdgeAndASidecar(t *testing.T) {
	withSidecar(t, func(t *testing.T, bed *testbed, sidecar *rig.Relay) {
		server, player := bed.server(game), bed.player()
		player.RoundTrip(edgeAddr, server, "hello")
		bed.relay.Kill()
		bed.startEdge(strings.ToUpper(rig.Key), "true")
		assert.Equal(t, player.Addr(), player.RoundTrip(edgeAddr, server, "through another edge, with the next key"))
		assert.Equal(t, 1, sidecar.Metric("relay_sessions_opened_total"))

		sidecar.Kill()
		sidecar = bed.startSidecar()
		assert.Equal(t, player.Addr(), player.RoundTrip(edgeAddr, server, "through another sidecar"))
		assert.Equal(t, 1, bed.rules())
		sidecar.Stop()
		assert.Zero(t, bed.rules())
	})
}

func TestSidecarLeavesOtherTrafficAlone(t *testing.T) {
	withSidecar(t, func(t *testing.T, bed *testbed, sidecar *rig.Relay) {
		require.NoError(t, netns.Sysctl("ipv4/ip_forward", "1"))
		server, player, neighbour := bed.server(game), bed.player(), bed.player()
		idle := sidecar.Usage().Descriptors
		player.RoundTrip(edgeAddr, server, "hello")
		assert.Equal(t, neighbour.Addr(), neighbour.RoundTrip(rig.Addr(game), server, "direct, from the player's address"))
		other := bed.server(pod(7002))
		other.Send(player.Addr(), "direct, from another port")
		assert.Equal(t, other.Addr(), player.Expect("direct, from another port"))

		rig.Eventually(t, "the session's rule and socket to go", func() bool { return bed.rules() == 0 && sidecar.Usage().Descriptors <= idle })
	}, "--idle-timeout", "3s")
}

func TestNobodyElseCanPoseAsAPlayer(t *testing.T) {
	withSidecar(t, func(t *testing.T, bed *testbed, sidecar *rig.Relay) {
		server, tcp, player, impostor := bed.server(game), bed.tcpServer(game), bed.player(), rig.ListenUDP(t, "198.18.1.1:0")
		impostor.Send(sidecarPort, randomBytes(100))
		bed.relay.Stop()
		bed.startEdge(rig.Key+", or nearly", "true")
		player.Send(edgeAddr, "under the wrong key")
		assert.True(t, rig.Refused(t, edgeAddr.String()))
		sidecar.WaitMetric(3, "relay_drops_total", "bad_header")

		// Here the edge sends to a tap, which has each header twice.
		udpTap, tcpTap := bed.server(pod(9000)), bed.tcpServer(pod(9000))
		bed.relay.Stop()
		bed.startEdge(rig.Key, "9000")
		player.Send(edgeAddr, "hello")
		encapsulated, _, _ := udpTap.Receive(rig.Patience)
		udpTap.Send(sidecarPort, encapsulated)
		server.Expect("hello")
		impostor.Send(sidecarPort, encapsulated)
		impostor.Send(sidecarPort, strings.Replace(encapsulated, "hello", "cheat", 1))
		sidecar.WaitMetric(1, "relay_drops_total", "udp", "stale_header")
		server.Send(player.Addr(), "welcome")
		udpTap.Expect("welcome")

		require.NoError(t, bed.dial("198.18.0.2:0", edgeAddr).CloseWrite())
		header := rig.Must(tcpTap.Next().Rest())(t)
		first, second := rig.Dial(t, sidecarPort.String()), rig.Dial(t, sidecarPort.String())
		first.Send(header)
		first.Exchange(tcp.Next(), "hello")
		second.Send(header)
		sidecar.WaitMetric(1, "relay_drops_total", "tcp", "stale_header")
		server.ExpectNothing()
	})
}

func TestSidecarSaysWhatItLacks(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	key := rig.TempFile(t, rig.Key)
	unprivileged := rig.Command(t.Context(), "sidecar", "--key-file", key)
	unprivileged.Path, unprivileged.Args = rig.Need(t, "setpriv"), append([]string{"setpriv", "--bounding-set=-all"}, unprivileged.Args...)
	for want, cmd := range map[string]*exec.Cmd{
		"needs the capability NET_ADMIN": unprivileged,
		"line 1: a key needs 32":         rig.Command(t.Context(), "sidecar", "--key-file", rig.TempFile(t, "short")),
		"needs --sidecar-key-file":       rig.Command(t.Context(), "serve", "--config", rig.TempFile(t, rig.RoutesFile(withOptions("sidecar: true")))),
		"v1 is for TCP only":             rig.Command(t.Context(), "serve", "--forward", udpRoute, "--proxy-protocol", "v1"),
	} {
		out, err := cmd.CombinedOutput()
		require.Error(t, err)
		assert.Contains(t, string(out), want)
	}
}
