package blackbox

import (
	"fmt"
	"net/netip"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/test/netns"
	"gameserver.relay/relay/test/rig"
)

// In a world, the players are on 198.18.0.0/24 and fd00:0::/64, and the servers
// on 198.18.1.0/24 and fd00:1::/64. The relay is host 1 of each, and they host 2.
const (
	game       = "198.18.1.2:7000"
	gameRoute  = "udp/20000=" + game
	gameRoute6 = "udp/20006=[fd00:1::2]:7000"
)

var door = edge(20000)

func edge(port int) netip.AddrPort { return rig.Addr(fmt.Sprint("198.18.0.1:", port)) }
func pod(port int) string          { return fmt.Sprint("198.18.1.2:", port) }

// world has the relay between two other hosts, since loopback is never offloaded.
type world struct {
	t             *testing.T
	offload       bool
	players, pods *netns.Host
	relay         *rig.Relay // the last one started
}

// onBothPaths runs a test without the offload and with it, each time in a world of its own.
func onBothPaths(t *testing.T, test func(*testing.T, *world)) {
	t.Helper()
	t.Parallel()
	t.Run("userspace", func(t *testing.T) { inWorld(t, false, test) })
	t.Run("offload", func(t *testing.T) { inWorld(t, true, test) })
}

func inWorld(t *testing.T, offload bool, test func(*testing.T, *world)) {
	t.Helper()
	if offload && os.Geteuid() != 0 {
		rig.Lack(t, "root, to load BPF")
	}
	if !rig.Isolate(t) {
		return
	}
	test(t, &world{t: t, offload: offload, players: newHost(t, "players", 0), pods: newHost(t, "pods", 1)})
}

func newHost(t *testing.T, name string, subnet int) *netns.Host {
	t.Helper()
	require.NoError(t, netns.Sysctl("ipv6/conf/default/accept_dad", "0"))
	h := rig.Must(netns.NewHost(name, fmt.Sprint("198.18.", subnet)))(t)
	require.NoError(t, netns.IP("link set "+name+" mtu 65535", fmt.Sprintf("address add fd00:%d::1/64 dev %s nodad", subnet, name)))
	require.NoError(t, h.IP("link set "+name+" mtu 65535", fmt.Sprintf("address add fd00:%d::2/64 dev %s nodad", subnet, name),
		fmt.Sprintf("route add default via fd00:%d::1", subnet)))
	return h
}

// setMTU changes both ends of a host's link.
func (w *world) setMTU(h *netns.Host, name string, mtu int) {
	command := fmt.Sprint("link set ", name, " mtu ", mtu)
	require.NoError(w.t, netns.IP(command))
	require.NoError(w.t, h.IP(command))
}

func (w *world) on(h *netns.Host, f func()) {
	require.NoError(w.t, h.Do(func() error { f(); return nil }))
}

func (w *world) udp(h *netns.Host, addr string) (u *rig.UDP) {
	w.on(h, func() { u = rig.ListenUDP(w.t, addr) })
	return u
}

func (w *world) player() *rig.UDP            { return w.udp(w.players, "198.18.0.2:0") }
func (w *world) player6() *rig.UDP           { return w.udp(w.players, "[fd00::2]:0") }
func (w *world) server(addr string) *rig.UDP { return w.udp(w.pods, addr) }

func (w *world) tcpServer(addr string) (l *rig.TCPServer) {
	w.on(w.pods, func() { l = rig.ListenTCP(w.t, addr) })
	return l
}

func (w *world) flags(args []string) []string {
	if w.offload {
		return append(args, "--offload", "on")
	}
	return args
}

func (w *world) serve(args ...string) *rig.Relay {
	w.relay = rig.Serve(w.t, w.flags(args)...)
	return w.relay
}

func (w *world) serveFile(routes []string, args ...string) rig.Configured {
	relay := rig.ServeFile(w.t, rig.RoutesFile(routes...), w.flags(args)...)
	w.relay = relay.Relay
	return relay
}

// join is RoundTrip, repeated until the session is on the world's path. Nobody
// else may be sending.
func (w *world) join(player *rig.UDP, dialled netip.AddrPort, server *rig.UDP) netip.AddrPort {
	w.t.Helper()
	source := player.RoundTrip(dialled, server, "hello")
	if w.offload && dialled.Addr().Is4() == source.Addr().Is4() {
		rig.Eventually(w.t, "the kernel to take the session", func() bool {
			return w.inKernel(func() { require.Equal(w.t, source, player.RoundTrip(dialled, server, "hello")) }) == 2
		})
	}
	return source
}

// inKernel returns how many datagrams the kernel forwards during f.
func (w *world) inKernel(f func()) int {
	before := w.relay.Metric("relay_offload_packets_total")
	f()
	return w.relay.Metric("relay_offload_packets_total") - before
}

// chat is enough round trips for the kernel to take a session, if it will.
func chat(t *testing.T, player *rig.UDP, dialled netip.AddrPort, server *rig.UDP) {
	t.Helper()
	source := player.RoundTrip(dialled, server, "hello")
	for i := range 30 {
		require.Equal(t, source, player.RoundTrip(dialled, server, strings.Repeat("x", i)))
		player.Receive(rig.Quiet / 100)
	}
}

// family is a player and a server of one IP family, for gameRoute or gameRoute6.
type family struct {
	player, server *rig.UDP
	door           netip.AddrPort
}

func (w *world) families() []family {
	return []family{
		{w.player(), w.server(game), door},
		{w.player6(), w.server("[fd00:1::2]:7000"), rig.Addr("[fd00::1]:20006")},
	}
}

// waitForFragments sends a payload that has just become too big for the way to
// the server, until the news has spread and it arrives.
func (w *world) waitForFragments(f family, payload string) {
	w.t.Helper()
	rig.Eventually(w.t, "a large datagram to arrive", func() bool {
		f.player.Send(f.door, payload)
		got, _, _ := f.server.Receive(rig.Quiet)
		return got == payload
	})
}
