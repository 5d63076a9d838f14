package blackbox

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/test/netns"
	"gameserver.relay/relay/test/rig"
)

func TestChurnSendsNoReplyToTheWrongPlayer(t *testing.T) {
	onBothPaths(t, func(t *testing.T, w *world) {
		const timeout = 500 * time.Millisecond
		servers := []*rig.UDP{w.server(game), w.server(pod(7001))}
		relay := w.serve("--forward", "udp/20000-20001=198.18.1.2:7000-7001", "--workers", "3", "--idle-timeout", timeout.String())

		type seat struct {
			server int
			source netip.AddrPort
		}
		type use struct {
			player int
			at     time.Time
		}
		random, last := rand.New(rand.NewPCG(1, 2)), map[seat]use{}
		var players []*rig.UDP
		for deadline := time.Now().Add(8 * timeout); time.Now().Before(deadline) && len(players) < 3000; {
			// New players keep coming, and the older ones fall silent.
			players = append(players, w.player())
			for range 3 {
				id := max(0, len(players)-1-random.IntN(100))
				s, start := seat{server: id % 2}, time.Now()
				s.source = players[id].RoundTrip(edge(20000+s.server), servers[s.server], fmt.Sprint("player ", id))
				if before, used := last[s]; used && before.player != id {
					require.GreaterOrEqual(t, time.Since(before.at), 2*timeout, "a source address rests for a timeout after its session has timed out")
				}
				last[s] = use{id, start}
			}
			time.Sleep(time.Millisecond)
		}
		assert.Less(t, relay.Metric("relay_sessions"), relay.Metric("relay_sessions_opened_total"), "sessions did end")
		assert.Equal(t, w.offload, relay.Metric("relay_offload_packets_total") > 0)
	})
}

func TestScarceSourcePortsStillRest(t *testing.T) {
	onBothPaths(t, func(t *testing.T, w *world) {
		const timeout = 2 * time.Second
		server, first, second := w.server(game), w.player(), w.player()
		require.NoError(t, netns.Sysctl("ipv4/ip_local_port_range", "20100 20100"))
		path := filepath.Join(t.TempDir(), "relay.yaml")
		rig.WriteFile(t, path, rig.RoutesFile(gameRoute))
		w.relay = rig.Start(t, w.flags([]string{"serve", "--config", path, "--idle-timeout", timeout.String()})...)
		require.NoError(t, netns.Sysctl("ipv4/ip_local_port_range", "50000 60000")) // for the test's own sockets
		relay := rig.Configured{Path: path, Relay: w.relay.WaitReady()}
		start := time.Now()
		w.join(first, door, server)
		// The server doesn't know that the session has ended, and may go on sending.
		relay.SetRoutes()
		relay.SetRoutes(gameRoute)
		rig.Eventually(t, "the one source port", func() bool {
			second.Send(door, "hello")
			_, _, ok := server.Receive(10 * time.Millisecond)
			return ok
		})
		assert.GreaterOrEqual(t, time.Since(start), timeout)
	})
}

func TestTrafficEitherWayKeepsASession(t *testing.T) {
	onBothPaths(t, func(t *testing.T, w *world) {
		server, talker, listener := w.server(game), w.player(), w.player()
		relay := w.serve("--forward", gameRoute, "--idle-timeout", "1500ms")
		talkerSource, listenerSource := w.join(talker, door, server), w.join(listener, door, server)
		for range 20 {
			time.Sleep(200 * time.Millisecond)
			talker.Send(door, "up")
			require.Equal(t, talkerSource, server.Expect("up"))
			server.Send(listenerSource, "down")
			listener.Expect("down")
		}
		assert.Equal(t, listenerSource, listener.RoundTrip(door, server, "still here"))
		assert.Equal(t, 2, relay.Metric("relay_sessions_opened_total"))
	})
}

func TestSilenceEndsASession(t *testing.T) {
	onBothPaths(t, func(t *testing.T, w *world) {
		server, player := w.server(game), w.player()
		relay := w.serve("--forward", gameRoute, "--idle-timeout", "2s")
		w.join(player, door, server)
		baseline := relay.Usage().Descriptors
		for range 300 {
			w.player().RoundTrip(door, server, "hello")
		}
		player.RoundTrip(door, server, "hello")
		time.Sleep(time.Second)
		lastHeard := time.Now()
		source := player.RoundTrip(door, server, "hello")
		assert.Greater(t, relay.Usage().Descriptors, baseline+10)

		relay.WaitMetric(0, "relay_sessions")
		assert.GreaterOrEqual(t, time.Since(lastHeard), 1900*time.Millisecond)
		rig.Eventually(t, "the descriptors", func() bool { return relay.Usage().Descriptors < baseline })
		server.Send(source, "too late")
		player.ExpectNothing()
		assert.NotEqual(t, source, player.RoundTrip(door, server, "again"))
	})
}

func TestDescriptorsFollowTheBusiestServer(t *testing.T) {
	onBothPaths(t, func(t *testing.T, w *world) {
		relay := w.serve("--forward", "udp/20000-20049=198.18.1.2:7000-7049", "--workers", "1")
		baseline := relay.Usage().Descriptors
		var players []*rig.UDP
		for range 100 {
			players = append(players, w.player())
		}
		for i := range 50 {
			server, sources := w.server(pod(7000+i)), map[netip.AddrPort]bool{}
			for _, player := range players {
				sources[player.RoundTrip(edge(20000+i), server, "hello")] = true
			}
			require.Len(t, sources, len(players))
		}
		assert.Equal(t, 5000, relay.Metric("relay_sessions"))
		assert.InDelta(t, baseline+len(players), relay.Usage().Descriptors, 2)
	})
}

func TestSourcePortsStayOutOfPublicRanges(t *testing.T) {
	onBothPaths(t, func(t *testing.T, w *world) {
		server := w.server(game)
		require.NoError(t, netns.Sysctl("ipv4/ip_local_reserved_ports", "40090-40099"))
		require.NoError(t, netns.Sysctl("ipv4/ip_local_port_range", "40000 40109"))
		relay := w.serveFile([]string{gameRoute, "udp/127.0.0.9:40000-40089=[fd00:1::2]:8000-8089"}, "--idle-timeout", "2s", "--workers", "1")
		require.NoError(t, netns.Sysctl("ipv4/ip_local_port_range", "50000 60000")) // for the test's own sockets

		var source netip.AddrPort
		for range 10 {
			source = w.player().RoundTrip(door, server, "hello")
			assert.GreaterOrEqual(t, int(source.Port()), 40100)
		}

		// A route that wants a source port gets it, when that port's sessions have ended.
		relay.SetRoutes(gameRoute, fmt.Sprintf("udp/%d=%s", source.Port(), game))
		relay.WaitMetric(2, "relay_routes", "open")
		w.join(w.player(), edge(int(source.Port())), server)
	})
}

func TestOnePortUsesEveryWorker(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	udp, tcp := rig.ListenUDP(t, backend), rig.ListenTCP(t, backend)
	for _, route := range []string{udpRoute, tcpRoute} {
		relay := rig.Serve(t, "--forward", route, "--workers", "4")
		for range 200 {
			if route == udpRoute {
				rig.Player(t).RoundTrip(endpoint, udp, "hello")
			} else {
				tcp.Connect(public)
			}
		}
		for worker := range 4 {
			assert.Greater(t, relay.Metric("relay_worker_sessions", fmt.Sprint(worker)), 10, route)
		}
		relay.Stop()
	}
}

func TestManyPortsSpreadOverWorkers(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	relay := rig.Serve(t, "--forward", "udp/20000-20199=127.0.0.1:7000-7199", "--workers", "4")
	assert.Less(t, relay.Usage().Descriptors, 250, "one socket for each port")
	player := rig.Player(t)
	for i := range 200 {
		player.Send(loopback(20000+i), "hello")
	}
	for worker := range 4 {
		relay.WaitMetric(50, "relay_worker_sessions", fmt.Sprint(worker))
	}
}

func TestIdleRelayUsesNextToNoCPU(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	relay := rig.ServeFile(t, rig.RoutesFile("udp/20000-29999=127.0.0.1:7000-16999"))
	require.Equal(t, 10000, relay.Metric("relay_routes", "open"))
	// A lone packet has nothing behind it to push it through. Any timer that
	// did so would hold up even the quickest of these by two milliseconds.
	player, server, quickest := rig.Player(t), rig.ListenUDP(t, "127.0.0.1:16999"), time.Hour
	for range 200 {
		start := time.Now()
		player.RoundTrip(loopback(29999), server, "alone")
		quickest = min(quickest, time.Since(start))
	}
	assert.Less(t, quickest, 2*time.Millisecond)
	assertIdle(t, relay.Relay)
}

// assertIdle tells sleeping from spinning, which would take all of a CPU.
func assertIdle(t *testing.T, relay *rig.Relay) {
	t.Helper()
	time.Sleep(rig.Quiet)
	before := relay.Usage().CPU
	time.Sleep(2 * time.Second)
	assert.Less(t, relay.Usage().CPU-before, 100*time.Millisecond)
}
