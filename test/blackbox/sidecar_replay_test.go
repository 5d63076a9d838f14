package blackbox

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/wire/encap"
	"gameserver.relay/relay/test/rig"
)

// withTap has the edge send to port 9000, from where the test passes datagrams on to the sidecar.
func withTap(t *testing.T, test func(t *testing.T, bed *testbed, sidecar *rig.Relay, tap *rig.UDP), args ...string) {
	t.Helper()
	inTestbed(t, false, func(t *testing.T, bed *testbed) {
		sidecar := bed.startSidecar(args...)
		bed.startEdge(rig.Key, "9000")
		test(t, bed, sidecar, bed.server(pod(9000)))
	})
}

// capture returns a player's datagram as the edge sends it.
func capture(t *testing.T, player, tap *rig.UDP, payload string) string {
	t.Helper()
	player.Send(edgeAddr, payload)
	return nextEncapsulated(t, tap)
}

// nextEncapsulated skips the edge's messages.
func nextEncapsulated(t *testing.T, tap *rig.UDP) string {
	t.Helper()
	for {
		datagram, _, ok := tap.Receive(rig.Patience)
		require.True(t, ok, "the edge sent nothing")
		if !encap.IsMessage([]byte(datagram)) {
			return datagram
		}
	}
}

func TestSidecarTakesEachDatagramOnceInAnyOrder(t *testing.T) {
	withTap(t, func(t *testing.T, bed *testbed, sidecar *rig.Relay, tap *rig.UDP) {
		server, player := bed.server(game), bed.player()
		// The edge encapsulates these in one round, so equal ones share a millisecond.
		const count = 20
		bed.relay.Paused(func() {
			for i := range count {
				player.Send(edgeAddr, fmt.Sprint(i/4))
			}
		})
		encapsulated := make([]string, count)
		for i := range encapsulated {
			encapsulated[i] = nextEncapsulated(t, tap)
		}
		for i, datagram := range slices.Backward(encapsulated) {
			tap.Send(sidecarPort, datagram)
			tap.Send(sidecarPort, datagram)
			server.Expect(fmt.Sprint(i / 4))
		}
		sidecar.WaitMetric(count, "relay_drops_total", "stale_header")
	})
}

func TestReplayFromAnEdgeThatThePlayerHasLeft(t *testing.T) {
	withTap(t, func(t *testing.T, bed *testbed, sidecar *rig.Relay, tap *rig.UDP) {
		server, player, second := bed.server(game), bed.player(), bed.server(pod(0))
		old := capture(t, player, tap, "old")
		tap.Send(sidecarPort, old)
		server.Expect("old")
		bed.relay.Stop()
		bed.startEdge(rig.Key, "9000")
		second.Send(sidecarPort, capture(t, player, tap, "new"))
		server.Expect("new")

		tap.Send(sidecarPort, old)
		server.ExpectNothing()
		sidecar.WaitMetric(1, "relay_drops_total", "stale_header")
		server.Send(player.Addr(), "reply")
		second.Expect("reply")
	})
}

func TestReplayAfterTheSessionHasEnded(t *testing.T) {
	withTap(t, func(t *testing.T, bed *testbed, sidecar *rig.Relay, tap *rig.UDP) {
		server := bed.server(game)
		encapsulated := capture(t, bed.player(), tap, "hello")
		tap.Send(sidecarPort, encapsulated)
		server.Expect("hello")
		sidecar.WaitMetric(0, "relay_sessions")

		tap.Send(sidecarPort, encapsulated)
		server.ExpectNothing()
		sidecar.WaitMetric(1, "relay_drops_total", "stale_header")
	}, "--idle-timeout", "1s")
}

func TestReplayAfterTheSidecarHasRestarted(t *testing.T) {
	withTap(t, func(t *testing.T, bed *testbed, sidecar *rig.Relay, tap *rig.UDP) {
		server, player, tcpTap := bed.server(game), bed.player(), bed.tcpServer(pod(9000))
		encapsulated := capture(t, player, tap, "before")
		tap.Send(sidecarPort, encapsulated)
		server.Expect("before")
		require.NoError(t, bed.dial("198.18.0.2:0", edgeAddr).CloseWrite())
		header := rig.Must(tcpTap.Next().Rest())(t)

		sidecar.Kill()
		sidecar = bed.startSidecar()
		tap.Send(sidecarPort, encapsulated)
		tap.Send(sidecarPort, capture(t, player, tap, "after"))
		server.Expect("after")
		rig.Dial(t, sidecarPort.String()).Send(header)
		sidecar.WaitMetric(2, "relay_drops_total", "stale_header")
	})
}
