package blackbox

import (
	"fmt"
	"net/netip"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/test/rig"
)

func TestDrainedTargetKeepsItsPlayers(t *testing.T) {
	onBothPaths(t, func(t *testing.T, bed *testbed) {
		routeWith := func(drain string) string {
			return fmt.Sprintf("{name: arena, protocol: tcpudp, listen: 20000, to: '%s', drain: %s}", game, drain)
		}
		dir, server, tcpServer := t.TempDir(), bed.server(game), bed.tcpServer(game)
		relay := bed.serveFile([]string{routeWith("[]")}, "--state-dir", dir)
		player, conn := bed.player(), bed.dial("198.18.0.2:0", edgeAddr)
		source, accepted := bed.join(player, edgeAddr, server), tcpServer.Next()
		requireDraining := func(relay *rig.Relay, tcpLeft int64) {
			t.Helper()
			bed.relay = relay
			require.Equal(t, source, bed.join(player, edgeAddr, server))
			bed.player().Send(edgeAddr, "a newcomer")
			assert.True(t, bed.refused(edgeAddr))
			relay.WaitMetric(2, "relay_drops_total", "draining")
			for _, r := range relay.Routes() {
				assert.Equal(t, "draining", r.State)
				assert.Equal(t, map[netip.AddrPort]int64{rig.Addr(game): map[string]int64{"udp": 1, "tcp": tcpLeft}[r.Protocol]}, r.DrainingSessions)
			}
		}

		relay.SetRoutes(routeWith("'" + game + "'"))
		requireDraining(relay.Relay, 1)
		conn.Exchange(accepted, "after a reload")
		assert.Regexp(t, game+` +udp/20000 +arena +draining +- +1 `, rig.Must(showStatus(t, relay.Admin(), "--interval", "100ms"))(t))

		relay.SetRoutes(routeWith("false"))
		require.Equal(t, source, bed.join(player, edgeAddr, server))
		conn.Exchange(accepted, "after the drain is undone")
		assert.Equal(t, 2, relay.Metric("relay_routes", "open"))

		flags := bed.flags(withRoutes(t, routeWith("true")))
		next := takeOver(t, relay.Relay, dir, flags...)
		requireDraining(next, 1)
		conn.Exchange(accepted, "after a take-over")

		waitSaved(t, dir)
		next.Kill()
		requireDraining(rig.Start(t, serveOn(dir, flags...)...).WaitReady(), 0)
	})
}

func TestDrainedTargetKeepsKernelConnections(t *testing.T) {
	withKernelTCP(t, func(t *testing.T, bed *kernelBed) {
		player, server := bed.open(edgeAddr)
		player.Exchange(server, "hello")
		bed.edge.WaitMetric(1, "relay_offload_connections")
		bed.edge.SetRoutes(bed.routes("drain: true")...)
		player.Exchange(server, "while it drains")
		assert.True(t, bed.refused(edgeAddr))
		bed.edge.WaitMetric(1, "relay_drops_total", "draining")
		assert.Equal(t, map[netip.AddrPort]int64{rig.Addr(game): 1}, bed.edge.Routes()[0].DrainingSessions)
		bed.edge.SetRoutes(bed.routes("")...)
		player.Exchange(server, "after it is undone")
	})
}

func TestConnectionToADrainedTargetOutlivesItsEdge(t *testing.T) {
	withTwoEdges(t, func(t *testing.T, bed *twoEdges, playing inPlay) {
		bed.edges[1].Stop()
		flags := withRoutes(t, kernelRoute(20000, game, "sidecar: true, drain: true"))
		bed.on(bed.hosts[1], func() {
			bed.edges[1] = rig.StartAt(t, "198.18.3.2:0", append([]string{"serve", "--offload", "on", "--sidecar-key-file", rig.TempFile(t, rig.Key)}, flags...)...)
		})
		bed.edges[1].WaitReady()
		bed.edges[0].Signal(syscall.SIGSTOP)
		bed.balanceTo(1)
		playing.connections[0][0].Exchange(playing.connections[0][1], "through an edge that takes no newcomers")
	})
}

func TestDrainOneOfSeveralTargets(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	old, fresh := rig.ListenUDP(t, "127.0.0.1:7000"), rig.ListenUDP(t, "127.0.0.1:7001")
	relay := rig.ServeFile(t, rig.RoutesFile("udp/20000=127.0.0.1:7000"))
	player := rig.Player(t)
	source := player.RoundTrip(endpoint, old, "hello")
	relay.SetRoutes(balanced("drain: '127.0.0.1:7000'", 7000, 7001))
	for range 3 {
		rig.Player(t).RoundTrip(endpoint, fresh, "a newcomer")
	}
	assert.Equal(t, source, player.RoundTrip(endpoint, old, "still here"))
	for _, r := range relay.Routes() {
		assert.Equal(t, "open", r.State)
		assert.Equal(t, map[netip.AddrPort]int64{loopback(7000): map[string]int64{"udp": 1}[r.Protocol]}, r.DrainingSessions)
	}

	require.NoError(t, old.Close())
	rig.Eventually(t, "the player to fail over from the stopped server", func() bool {
		player.Send(endpoint, "anyone?")
		_, _, arrived := fresh.Receive(rig.Quiet)
		return arrived
	})
}
