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
func withSidecar(t *testing.T, test func(t *testing.T, w *world, sidecar *rig.Relay), args ...string) {
	t.Helper()
	inWorld(t, false, func(t *testing.T, w *world) {
		sidecar := w.startSidecar(args...)
		w.startEdge(rig.Key, "true")
		test(t, w, sidecar)
	})
}

func (w *world) startSidecar(args ...string) (sidecar *rig.Relay) {
	keys := rig.TempFile(w.t, strings.ToUpper(rig.Key)+"\r\n"+rig.Key)
	w.on(w.pods, func() {
		sidecar = rig.StartAt(w.t, pod(0), append([]string{"sidecar", "--key-file", keys}, args...)...)
	})
	return sidecar
}

func (w *world) startEdge(key, sidecar string) {
	route := "{protocol: tcpudp, listen: %s, to: '%s', sidecar: " + sidecar + "}"
	w.serveFile([]string{fmt.Sprintf(route, "20000-20001", game+"-7001"), fmt.Sprintf(route, "20006", "[fd00:1::2]:7000")},
		"--sidecar-key-file", rig.TempFile(w.t, key))
}

func (w *world) dial(from string, to netip.AddrPort) (player *rig.TCP) {
	w.on(w.players, func() { player = rig.DialFrom(w.t, from, to.String()) })
	return player
}

// rules counts the sidecar's routing rules.
func (w *world) rules() (n int) {
	w.on(w.pods, func() {
		for _, family := range []string{"-4", "-6"} {
			n += strings.Count(string(rig.Must(exec.Command("ip", family, "rule").Output())(w.t)), "9359:")
		}
	})
	return n
}

func unmapped(a netip.AddrPort) netip.AddrPort { return netip.AddrPortFrom(a.Addr().Unmap(), a.Port()) }

func TestSidecarShowsThePlayerInEveryPairing(t *testing.T) {
	withSidecar(t, func(t *testing.T, w *world, _ *rig.Relay) {
		udp, tcp := w.server("[::]:7000"), w.tcpServer("[::]:7000")
		for _, port := range []uint16{20000, 20006} {
			for from, to := range map[string]string{"198.18.0.2:0": "198.18.0.1", "[fd00::2]:0": "fd00::1"} {
				dialled, player := netip.AddrPortFrom(netip.MustParseAddr(to), port), w.udp(w.players, from)
				for _, size := range []int{0, 1, 1400, 65507 - 41} {
					assert.Equal(t, player.Addr(), unmapped(player.RoundTrip(dialled, udp, noise(size))))
				}
				udp.Send(player.Addr(), noise(65507))
				player.Expect(noise(65507))

				near, far := w.dial(from, dialled), tcp.Next()
				assert.Equal(t, near.LocalAddr().String(), far.RemoteAddr().String())
				far.Send("the server speaks first")
				near.Expect("the server speaks first")
				bulk := noise(1 << 20)
				go func() { _, _ = near.Write([]byte(bulk)); _ = near.CloseWrite() }()
				assert.Equal(t, bulk, rig.Must(far.Rest())(t))
				far.Send("after a half-close")
				require.NoError(t, far.Close())
				assert.Equal(t, "after a half-close", rig.Must(near.Rest())(t))
			}
		}
		assert.True(t, rig.Refused(t, edge(20001).String()), "nothing listens there")
	})
}

func TestSidecarWithAnIPv4Game(t *testing.T) {
	withSidecar(t, func(t *testing.T, w *world, _ *rig.Relay) {
		var wildcard *rig.UDP
		w.on(w.pods, func() { wildcard = rig.AdoptUDP(t, rig.Must(net.ListenUDP("udp4", &net.UDPAddr{Port: 7000}))(t)) })
		bound, player := w.server(pod(7001)), w.player()
		assert.Equal(t, player.Addr(), player.RoundTrip(door, wildcard, "game"))
		assert.Equal(t, player.Addr(), player.RoundTrip(edge(20001), bound, "and query, from one socket"))
		assert.Equal(t, player.Addr(), player.RoundTrip(door, wildcard, "game"))

		seen := w.udp(w.players, "198.18.0.2:7000").RoundTrip(door, wildcard, "from the game's own port")
		assert.Equal(t, player.Addr().Addr(), seen.Addr())

		for _, port := range []string{"20000", "20006"} {
			standIn := w.player6().RoundTrip(rig.Addr("[fd00::1]:"+port), wildcard, "from IPv6")
			assert.True(t, netip.MustParsePrefix("240.0.0.0/5").Contains(standIn.Addr()), standIn)
		}

		// Two players in one home have one stand-in, and a client may always send from the same port.
		require.NoError(t, w.players.IP("address add fd00::3/64 dev players nodad"))
		one, two, dialled := w.udp(w.players, "[fd00::2]:5000"), w.udp(w.players, "[fd00::3]:5000"), rig.Addr("[fd00::1]:20000")
		first := one.RoundTrip(dialled, wildcard, "one")
		assert.NotEqual(t, first, two.RoundTrip(dialled, wildcard, "two"))
		assert.Equal(t, first, one.RoundTrip(dialled, wildcard, "one"))
	})
}

func TestSidecarLeavesTheGameItsPort(t *testing.T) {
	withSidecar(t, func(_ *testing.T, w *world, sidecar *rig.Relay) {
		early := w.udp(w.players, "198.18.0.2:7000")
		early.Send(door, "before the game has started")
		sidecar.WaitMetric(1, "relay_packets_total", "to_server")
		w.player().RoundTrip(door, w.server("[::]:7000"), "hello")
	})
}

func TestSidecarKeepsOrderFromTheFirstDatagram(t *testing.T) {
	withSidecar(t, func(_ *testing.T, w *world, sidecar *rig.Relay) {
		server, player := w.server(game), w.player()
		sidecar.Paused(func() {
			for i := range 100 {
				player.Send(door, fmt.Sprint(i))
			}
			w.relay.WaitMetric(100, "relay_packets_total", "to_server")
		})
		for i := range 100 {
			server.Expect(fmt.Sprint(i))
		}
		sidecar.WaitMetric(100, "relay_packets_total", "to_server")
	})
}

func TestPlayerOutlivesAnEdgeAndASidecar(t *testing.T) {
	withSidecar(t, func(t *testing.T, w *world, sidecar *rig.Relay) {
		server, player := w.server(game), w.player()
		player.RoundTrip(door, server, "hello")
		w.relay.Kill()
		w.startEdge(strings.ToUpper(rig.Key), "true")
		assert.Equal(t, player.Addr(), player.RoundTrip(door, server, "through another edge, with the next key"))
		assert.Equal(t, 1, sidecar.Metric("relay_sessions_opened_total"))

		sidecar.Kill()
		sidecar = w.startSidecar()
		assert.Equal(t, player.Addr(), player.RoundTrip(door, server, "through another sidecar"))
		assert.Equal(t, 1, w.rules())
		sidecar.Stop()
		assert.Zero(t, w.rules())
	})
}

func TestSidecarLeavesOtherTrafficAlone(t *testing.T) {
	withSidecar(t, func(t *testing.T, w *world, sidecar *rig.Relay) {
		require.NoError(t, netns.Sysctl("ipv4/ip_forward", "1"))
		server, player, neighbour := w.server(game), w.player(), w.player()
		idle := sidecar.Usage().Descriptors
		player.RoundTrip(door, server, "hello")
		assert.Equal(t, neighbour.Addr(), neighbour.RoundTrip(rig.Addr(game), server, "direct, from the player's address"))
		other := w.server(pod(7002))
		other.Send(player.Addr(), "direct, from another port")
		assert.Equal(t, other.Addr(), player.Expect("direct, from another port"))

		rig.Eventually(t, "the session's rule and socket to go", func() bool { return w.rules() == 0 && sidecar.Usage().Descriptors <= idle })
	}, "--idle-timeout", "3s")
}

func TestNobodyElseCanPoseAsAPlayer(t *testing.T) {
	withSidecar(t, func(t *testing.T, w *world, sidecar *rig.Relay) {
		server, tcp, player, impostor := w.server(game), w.tcpServer(game), w.player(), rig.ListenUDP(t, "198.18.1.1:0")
		impostor.Send(sidecarPort, noise(100))
		w.relay.Stop()
		w.startEdge(rig.Key+", or nearly", "true")
		player.Send(door, "under the wrong key")
		assert.True(t, rig.Refused(t, door.String()))
		sidecar.WaitMetric(3, "relay_drops_total", "bad_header")

		// Here the edge sends to a tap, which has each header twice.
		udpTap, tcpTap := w.server(pod(9000)), w.tcpServer(pod(9000))
		w.relay.Stop()
		w.startEdge(rig.Key, "9000")
		player.Send(door, "hello")
		sealed, _, _ := udpTap.Receive(rig.Patience)
		udpTap.Send(sidecarPort, sealed)
		server.Expect("hello")
		impostor.Send(sidecarPort, sealed)
		impostor.Send(sidecarPort, strings.Replace(sealed, "hello", "cheat", 1))
		sidecar.WaitMetric(1, "relay_drops_total", "udp", "stale_header")
		server.Send(player.Addr(), "welcome")
		udpTap.Expect("welcome")

		require.NoError(t, w.dial("198.18.0.2:0", door).CloseWrite())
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
