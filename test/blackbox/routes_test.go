package blackbox

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/forward"
	"gameserver.relay/relay/test/rig"
)

func TestOtherRoutesComeAndGoUnnoticed(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	udp, tcp, player := rig.ListenUDP(t, backend), rig.ListenTCP(t, backend), rig.Player(t)
	relay := rig.ServeFile(t, rig.RoutesFile(udpRoute, tcpRoute), "--workers", "3")
	source := player.RoundTrip(endpoint, udp, "hello")
	near, far := tcp.Connect(public)

	var changing sync.WaitGroup
	defer changing.Wait()
	done := make(chan struct{})
	changing.Go(func() {
		defer close(done)
		for i := range 24 {
			routes := []string{"tcpudp/20000=" + backend} // the same route, spelt differently
			if n := i % 4 * 100; n > 0 {
				routes = append(routes, fmt.Sprintf("tcpudp/20001-%d=127.0.0.%d:8001-%d", 20000+n, 1+i%3, 8000+n))
			}
			relay.SetRoutes(routes...)
		}
	})
	for n := 0; ; n++ {
		require.Equal(t, source, player.RoundTrip(endpoint, udp, fmt.Sprint(n)))
		near.Exchange(far, fmt.Sprint(n))
		select {
		case <-done:
			assert.Equal(t, 2, relay.Metric("relay_sessions_opened_total"))
			return
		case <-time.After(time.Millisecond):
		}
	}
}

func TestNewOwnerEndsTheOldSessions(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	oldServer, newServer, player := rig.ListenUDP(t, backend), rig.ListenUDP(t, "127.0.0.1:7001"), rig.Player(t)
	relay := rig.ServeFile(t, rig.RoutesFile("tcpudp/20000="+backend), "--workers", "2")
	source := player.RoundTrip(endpoint, oldServer, "hello")
	near, far := rig.ListenTCP(t, backend).Connect(public)

	relay.SetRoutes("tcpudp/20000=127.0.0.1:7001")
	assert.Zero(t, relay.Metric("relay_sessions"))
	for _, end := range []*rig.TCP{near, far} {
		_, err := end.Rest()
		require.Error(t, err)
	}
	player.RoundTrip(endpoint, newServer, "hello again")
	oldServer.Send(source, "from the old owner")
	player.ExpectNothing()
	oldServer.ExpectNothing()

	// Back with the first server, no new player inherits the old one's address.
	relay.SetRoutes("tcpudp/20000=" + backend)
	for range 300 {
		require.NotEqual(t, source, rig.Player(t).RoundTrip(endpoint, oldServer, "hello"))
	}

	relay.SetRoutes()
	assert.Zero(t, relay.Metric("relay_sessions"))
	rig.ListenUDP(t, public)
	rig.ListenTCP(t, public)
}

func TestTCPAndUDPOnOnePortAreIndependent(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	const otherTCP = "tcp/20000=127.0.0.1:7001"
	udp, tcp, player := rig.ListenUDP(t, backend), rig.ListenTCP(t, "127.0.0.1:7001"), rig.Player(t)
	relay := rig.ServeFile(t, rig.RoutesFile(udpRoute, otherTCP))
	source := player.RoundTrip(endpoint, udp, "hello")

	relay.SetRoutes(udpRoute)
	assert.True(t, rig.Refused(t, public))
	assert.Equal(t, source, player.RoundTrip(endpoint, udp, "without TCP"))

	relay.SetRoutes(udpRoute, otherTCP)
	near, far := tcp.Connect(public)
	relay.SetRoutes(otherTCP)
	near.Exchange(far, "without UDP")
	player.Send(endpoint, "nobody home")
	udp.ExpectNothing()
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
	assert.Equal(t, forward.Failed, first.State)
	assert.Contains(t, first.Error, "address already in use")
	tcp.Connect("127.0.0.1:20001")

	rival.Stop()
	require.NoError(t, holder.Close())
	relay.WaitMetric(4, "relay_routes", "open")
	rig.Player(t).RoundTrip(endpoint, udp, "hello")
	rig.Player(t).RoundTrip(loopback(20001), udp, "hello")
	tcp.Connect(public)
}
