package blackbox

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/test/netns"
	"gameserver.relay/relay/test/rig"
)

// overfill adds players until one is refused for the given reason. It checks
// that the others notice nothing, and that there is room again once they leave.
func overfill(t *testing.T, w *world, reason string, atLimit func()) {
	t.Helper()
	relay, server := w.relay, w.server(game)
	sources := map[*rig.UDP]netip.AddrPort{}
	var refused *rig.UDP
	for refused == nil {
		require.Less(t, len(sources), 500, "no limit was reached")
		player := w.player()
		player.Send(door, "hello")
		rig.Eventually(t, "an outcome", func() bool {
			if _, source, ok := server.Receive(rig.Quiet); ok {
				sources[player] = source
				server.Send(source, "welcome") // or the next player would take its place
				player.Expect("welcome")
			} else if relay.Metric("relay_drops_total", "udp", reason) == 1 {
				refused = player
			}
			return refused != nil || sources[player].IsValid()
		})
	}
	require.NotEmpty(t, sources)
	for player, source := range sources {
		assert.Equal(t, source, player.RoundTrip(door, server, "still playing"))
	}
	atLimit()
	relay.WaitMetric(0, "relay_sessions", "udp")
	w.join(refused, door, server)
}

func TestSessionLimit(t *testing.T) {
	onBothPaths(t, func(t *testing.T, w *world) {
		tcp := w.tcpServer(game)
		relay := w.serve("--forward", gameRoute+","+"tcp/20000="+game, "--max-sessions", "20", "--workers", "3", "--idle-timeout", "4s")
		player, server := tcp.Connect(door.String())
		overfill(t, w, "session_limit", func() {
			assert.Equal(t, 20, relay.Metric("relay_sessions"))
			assert.True(t, rig.Refused(t, door.String()))
			relay.WaitMetric(1, "relay_drops_total", "tcp", "session_limit")
			player.Exchange(server, "still playing")
		})
		tcp.Connect(door.String())
	})
}

func TestDescriptorLimit(t *testing.T) {
	onBothPaths(t, func(t *testing.T, w *world) {
		tcp := w.tcpServer(game)
		relay := w.serve("--forward", gameRoute+","+"tcp/20000="+game, "--workers", "1", "--idle-timeout", "4s")
		relay.LimitDescriptors(64)
		// Slow readers take the pipes, so that this connection must do without.
		for range 3 {
			stuck, _ := tcp.Connect(door.String())
			fill(t, stuck)
		}
		player, server := tcp.Connect(door.String())
		overfill(t, w, "descriptor_limit", func() {
			assert.True(t, rig.Refused(t, door.String()))
			relay.WaitMetric(1, "relay_drops_total", "tcp", "descriptor_limit")
			bulk := strings.Repeat(noise(100_003), 80)
			go func() { _, _ = player.Write([]byte(bulk)) }()
			server.Expect(bulk)
		})
		tcp.Connect(door.String())
	})
}

func TestListenerWaitsOutAFullDescriptorTable(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	tcp := rig.ListenTCP(t, backend)
	relay := rig.Serve(t, "--forward", tcpRoute)
	relay.LimitDescriptors(3) // not even one to refuse a connection with
	player := rig.Dial(t, public)
	assertIdle(t, relay)
	relay.LimitDescriptors(1024)
	player.Exchange(tcp.Next(), "at last")
}

func TestSourcePortLimit(t *testing.T) {
	onBothPaths(t, func(t *testing.T, w *world) {
		require.NoError(t, netns.Sysctl("ipv4/ip_local_port_range", "40000 40019"))
		relay := w.serve("--forward", gameRoute, "--workers", "2", "--idle-timeout", "4s")
		require.NoError(t, netns.Sysctl("ipv4/ip_local_port_range", "50000 60000")) // for the test's own sockets
		overfill(t, w, "source_port_limit", func() {
			assert.Equal(t, 20, relay.Metric("relay_sessions"))
		})
	})
}
