package blackbox

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/test/rig"
)

func TestOtherRoutesComeAndGoUnnoticed(t *testing.T) {
	onBothPaths(t, func(t *testing.T, w *world) {
		udp, tcp, player := w.server(game), w.tcpServer(game), w.player()
		relay := w.serveFile([]string{gameRoute, "tcp/20000=" + game}, "--workers", "3")
		source := w.join(player, door, udp)
		near, far := tcp.Connect(door.String())

		var changing sync.WaitGroup
		defer changing.Wait()
		done := make(chan struct{})
		changing.Go(func() {
			defer close(done)
			for i := range 24 {
				routes := []string{"tcpudp/20000=" + game} // the same route, spelt differently
				if n := i % 4 * 100; n > 0 {
					routes = append(routes, fmt.Sprintf("tcpudp/20001-%d=127.0.0.%d:8001-%d", 20000+n, 1+i%3, 8000+n))
				}
				relay.SetRoutes(routes...)
			}
		})
		for n := 0; ; n++ {
			require.Equal(t, source, player.RoundTrip(door, udp, fmt.Sprint(n)))
			near.Exchange(far, fmt.Sprint(n))
			select {
			case <-done:
				assert.Equal(t, 2, relay.Metric("relay_sessions_opened_total"))
				return
			case <-time.After(time.Millisecond):
			}
		}
	})
}

func TestNewOwnerEndsTheOldSessions(t *testing.T) {
	onBothPaths(t, func(t *testing.T, w *world) {
		oldServer, newServer, player := w.server(game), w.server(pod(7001)), w.player()
		relay := w.serveFile([]string{"tcpudp/20000=" + game}, "--workers", "2")
		source := w.join(player, door, oldServer)
		near, far := w.tcpServer(game).Connect(door.String())

		relay.SetRoutes("tcpudp/20000=198.18.1.2:7001")
		assert.Zero(t, relay.Metric("relay_sessions"))
		for _, end := range []*rig.TCP{near, far} {
			_, err := end.Rest()
			require.Error(t, err)
		}
		w.join(player, door, newServer)
		oldServer.Send(source, "from the old owner")
		player.ExpectNothing()
		oldServer.ExpectNothing()

		// Back with the first server, no new player inherits the old one's address.
		relay.SetRoutes("tcpudp/20000=" + game)
		for range 300 {
			require.NotEqual(t, source, w.player().RoundTrip(door, oldServer, "hello"))
		}

		relay.SetRoutes()
		assert.Zero(t, relay.Metric("relay_sessions"))
		rig.ListenUDP(t, door.String())
		rig.ListenTCP(t, door.String())
	})
}

func TestTCPAndUDPOnOnePortAreIndependent(t *testing.T) {
	onBothPaths(t, func(t *testing.T, w *world) {
		const otherTCP = "tcp/20000=198.18.1.2:7001"
		udp, tcp, player := w.server(game), w.tcpServer(pod(7001)), w.player()
		relay := w.serveFile([]string{gameRoute, otherTCP})
		source := w.join(player, door, udp)

		relay.SetRoutes(gameRoute)
		assert.True(t, rig.Refused(t, door.String()))
		assert.Equal(t, source, player.RoundTrip(door, udp, "without TCP"))

		relay.SetRoutes(gameRoute, otherTCP)
		near, far := tcp.Connect(door.String())
		relay.SetRoutes(otherTCP)
		near.Exchange(far, "without UDP")
		player.Send(door, "nobody home")
		udp.ExpectNothing()
	})
}

func TestHeldPortFailsAloneAndIsRetried(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	udp, tcp := rig.ListenUDP(t, backend), rig.ListenTCP(t, backend)
	holder := rig.ListenUDP(t, "127.0.0.1:20001")
	// Another relay has SO_REUSEPORT on, so its port could be shared by mistake.
	rival := rig.Serve(t, "--forward", "tcpudp/20000=127.0.0.1:9", "--workers", "2")
	relay := rig.Serve(t, "--forward", "tcpudp/20000="+backend+",tcpudp/20001="+backend, "--workers", "2")

	relay.WaitLog("address already in use")
	assert.Equal(t, 3, relay.Metric("relay_routes", "failed"))
	first := relay.Routes()[0]
	assert.Equal(t, "failed", first.State)
	assert.Contains(t, first.Error, "address already in use")
	tcp.Connect("127.0.0.1:20001")

	rival.Stop()
	require.NoError(t, holder.Close())
	relay.WaitMetric(4, "relay_routes", "open")
	rig.Player(t).RoundTrip(endpoint, udp, "hello")
	rig.Player(t).RoundTrip(loopback(20001), udp, "hello")
	tcp.Connect(public)
}
