package blackbox

import (
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/test/rig"
)

func TestDrainLastsUntilTheLastPlayerLeaves(t *testing.T) {
	onBothPaths(t, func(t *testing.T, w *world) {
		udp, tcp, player := w.server(game), w.tcpServer(game), w.player()
		routes := []string{"tcpudp/20000=" + game}
		relay := w.serveFile(routes, "--drain-timeout", "1h", "--idle-timeout", "3s")
		source := w.join(player, door, udp)
		near, far := tcp.Connect(door.String())

		relay.Signal(syscall.SIGTERM)
		relay.WaitLog("sessions=2 left=1h0m0s")
		relay.WaitMetric(1, "relay_draining")
		assert.Equal(t, source, player.RoundTrip(door, udp, "plays on"))
		status, _ := relay.Get("/readyz")
		assert.Equal(t, http.StatusOK, status)
		relay.SetRoutes(append(routes, "udp/20001="+game)...)
		w.player().RoundTrip(edge(20001), udp, "a latecomer, on a new route")

		relay.WaitMetric(0, "relay_sessions", "udp")
		near.Exchange(far, "the last one")
		require.NoError(t, near.Close())
		require.NoError(t, far.Close())
		require.NoError(t, relay.Wait())
		assert.Contains(t, relay.Log(), "drained")
	})
}

func TestDrainCanBeCutShort(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	tcp := rig.ListenTCP(t, backend)
	draining := func(timeout string) *rig.Relay {
		relay := rig.Serve(t, "--forward", tcpRoute, "--drain-timeout", timeout)
		tcp.Connect(public)
		relay.Signal(syscall.SIGTERM)
		relay.WaitLog("draining")
		return relay
	}
	relay := draining("1s")
	require.NoError(t, relay.Wait())
	assert.Contains(t, relay.Log(), `"the drain timeout has passed" sessions=1`)

	relay = draining("1h")
	relay.Signal(syscall.SIGTERM)
	require.EqualError(t, relay.Wait(), "signal: terminated")
}

func TestDrainWaitsForTheLoadBalancer(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	udp := rig.ListenUDP(t, backend)
	relay := rig.Serve(t, "--forward", udpRoute, "--drain-timeout", "1h", "--drain-delay", "1h")
	relay.Signal(syscall.SIGTERM)
	relay.WaitLog("sessions=0")
	time.Sleep(rig.Quiet)
	rig.Player(t).RoundTrip(endpoint, udp, "sent here all the same")
	relay.Kill()
}
