package blackbox

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/test/netns"
	"gameserver.relay/relay/test/rig"
)

func TestReplyLeavesFromTheDialledAddress(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	require.NoError(t, netns.IP("address add fd00::1/128 dev lo", "address add fd00::2/128 dev lo"))
	server := rig.ListenUDP(t, backend)
	rig.Serve(t, "--forward", udpRoute, "--forward", "udp/0.0.0.0:20001="+backend, "--forward", "udp/[::]:20001="+backend)

	v4, v6 := rig.Player(t), rig.ListenUDP(t, "[::1]:0")
	sources := map[netip.AddrPort]bool{}
	for _, port := range []uint16{20000, 20001} {
		for dialled, player := range map[string]*rig.UDP{"127.0.0.1": v4, "127.0.0.2": v4, "127.9.9.9": v4, "fd00::1": v6, "fd00::2": v6} {
			sources[player.RoundTrip(netip.AddrPortFrom(netip.MustParseAddr(dialled), port), server, dialled)] = true
		}
	}
	assert.Len(t, sources, 10, "each dialled address has a session of its own")
}

func TestEverySizeArrivesWhole(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	server, player := rig.ListenUDP(t, backend), rig.Player(t)
	rig.Serve(t, "--forward", udpRoute)
	data := noise(65507)
	for size := 0; size < len(data); size += 1 + size/2048*13 {
		player.RoundTrip(endpoint, server, data[:size])
	}
	player.RoundTrip(endpoint, server, data)

	require.NoError(t, netns.IP("link set lo mtu 1280"))
	player.RoundTrip(endpoint, server, data) // in fragments
}

func TestWhatCannotBeSentIsDroppedAndCounted(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	server4, server6 := rig.ListenUDP(t, backend), rig.ListenUDP(t, "[::1]:7000")
	relay := rig.Serve(t, "--forward", udpRoute, "--forward", "udp/20001=[::1]:7000")
	onlyForIPv6 := noise(65527)

	player6, player4 := rig.ListenUDP(t, "[::1]:0"), rig.Player(t)
	source := player4.RoundTrip(loopback(20001), server6, "hello")
	relay.Paused(func() {
		for _, payload := range []string{onlyForIPv6, "before", onlyForIPv6, onlyForIPv6, "after"} {
			player6.Send(rig.Addr("[::1]:20000"), payload)
			server6.Send(source, payload)
		}
	})
	for _, receiver := range []*rig.UDP{server4, player4} {
		receiver.Expect("before")
		receiver.Expect("after")
	}
	relay.WaitMetric(6, "relay_drops_total", "too_big")
	assert.Equal(t, 6, relay.Metric("relay_drops_total"))
}

func TestFlowsKeepTheirOrderFromTheFirstPacket(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	const players, burst = 4, 40
	server := rig.ListenUDP(t, backend)
	for i, workers := range []string{"1", "2", "7"} {
		relay := rig.Serve(t, "--forward", udpRoute, "--workers", workers)
		payload := func(player, n int) string { return fmt.Sprint(player, n, " ", noise(n*3+i)) }
		var sockets []*rig.UDP
		for range players {
			sockets = append(sockets, rig.Player(t))
		}
		relay.Paused(func() {
			for n := range burst {
				for player, socket := range sockets {
					socket.Send(endpoint, payload(player, n))
				}
			}
		})
		next, sources := map[int]int{}, map[int]netip.AddrPort{}
		for range players * burst {
			got, from, ok := server.Receive(rig.Patience)
			require.True(t, ok)
			player := int(got[0] - '0')
			if next[player] == 0 {
				sources[player] = from
			}
			require.Equal(t, payload(player, next[player]), got)
			require.Equal(t, sources[player], from)
			next[player]++
			server.Send(from, got)
		}
		for player, socket := range sockets {
			for n := range burst {
				socket.Expect(payload(player, n))
			}
		}
		relay.Stop()
	}
}

func TestPlayerWhoIsAlreadySendingGetsOneSession(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	relay := rig.ServeFile(t, rig.RoutesFile(), "--workers", "16")
	player := rig.Player(t)
	for round := range 5 {
		done := make(chan struct{})
		go func() {
			for deadline := time.Now().Add(rig.Patience); time.Now().Before(deadline); {
				select {
				case <-done:
					return
				default:
					_, _ = player.WriteToUDPAddrPort(nil, loopback(20000+round))
				}
			}
		}()
		relay.SetRoutes(fmt.Sprintf("udp/%d=%s", 20000+round, backend))
		rig.Eventually(t, "the session", func() bool { return relay.Metric("relay_sessions") > 0 })
		close(done)
		require.Equal(t, round+1, relay.Metric("relay_sessions_opened_total"))
	}
}

func TestOnlyTheBackendCanSendToThePlayer(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	server, player := rig.ListenUDP(t, backend), rig.Player(t)
	neighbour := rig.ListenUDP(t, "127.0.0.1:7001")
	relay := rig.Serve(t, "--forward", "udp/20000-20001=127.0.0.1:7000-7001", "--workers", "1")
	source := player.RoundTrip(endpoint, server, "hello")

	for _, other := range []*rig.UDP{neighbour, rig.ListenUDP(t, "127.0.0.2:7000"), rig.Player(t)} {
		other.Send(source, "forged")
	}
	relay.WaitMetric(3, "relay_drops_total", "unknown_source")

	// Enough players that one of them shares the first one's upstream socket.
	for range 200 {
		rig.Player(t).RoundTrip(loopback(20001), neighbour, "for the neighbour's player")
	}
	server.Send(source, "real")
	player.Expect("real")
}

func TestOnePeersErrorCostsNoOtherPacket(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	rig.Must(netns.NewHost("pods", "198.18.1"))(t)
	server := rig.ListenUDP(t, backend)
	relay := rig.Serve(t, "--workers", "1", "--forward", strings.Join([]string{
		udpRoute,
		"udp/20001=127.0.0.1:9",    // nothing listens, so ICMP errors come back
		"udp/20002=198.19.0.1:9",   // no route
		"udp/20003=198.18.1.99:9",  // never answers ARP, so datagrams pile up in the kernel
		"udp/20004=198.18.1.255:9", // a broadcast address, which sendmsg refuses
	}, ","))

	// With this many players, every upstream socket has a session of each kind.
	players, sources := make([]*rig.UDP, 100), make([]netip.AddrPort, 100)
	for i := range players {
		players[i] = rig.Player(t)
		sources[i] = players[i].RoundTrip(endpoint, server, "hello")
	}
	gone := rig.Player(t)
	goneSource := gone.RoundTrip(endpoint, server, "goodbye")
	require.NoError(t, gone.Close())

	for range 5 {
		relay.Paused(func() {
			for i, player := range players {
				for port := 20001; port <= 20004; port++ {
					player.Send(loopback(port), "doomed")
				}
				player.Send(endpoint, fmt.Sprint(i))
				server.Send(goneSource, "doomed")
				server.Send(sources[i], "reply")
			}
		})
		arrived := map[string]bool{}
		for _, player := range players {
			player.Expect("reply")
			got, _, ok := server.Receive(rig.Patience)
			require.True(t, ok)
			arrived[got] = true
		}
		require.Len(t, arrived, len(players))
	}
	relay.WaitMetric(500, "relay_drops_total", "unreachable")
	relay.WaitMetric(500, "relay_drops_total", "socket_error")
}

func TestAllPairingsOfIPFamilies(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	relay := rig.Serve(t, "--forward", "tcpudp/20000=127.0.0.1:7000", "--forward", "tcpudp/20001=[::1]:7000",
		"--forward", "tcpudp/[::ffff:127.0.0.1]:20002=[::ffff:127.0.0.1]:7001")
	for port, addr := range map[int]string{20000: backend, 20001: "[::1]:7000"} {
		udp, tcp := rig.ListenUDP(t, addr), rig.ListenTCP(t, addr)
		for _, host := range []string{"127.0.0.1", "[::1]"} {
			dialled := fmt.Sprintf("%s:%d", host, port)
			source := rig.ListenUDP(t, host+":0").RoundTrip(rig.Addr(dialled), udp, dialled)
			assert.Equal(t, udp.Addr().Addr(), source.Addr())
			player, server := tcp.Connect(dialled)
			player.Exchange(server, dialled)
		}
	}
	rig.Player(t).RoundTrip(loopback(20002), rig.ListenUDP(t, "127.0.0.1:7001"), "mapped")
	_, routes := relay.Get("/routes")
	assert.NotContains(t, routes+relay.Log(), "::ffff:", "IPv4 is shown as IPv4")
}

func TestReceiveQueueOverflowIsCounted(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	server, player := rig.ListenUDP(t, backend), rig.Player(t)
	relay := rig.Serve(t, "--forward", udpRoute)
	source := player.RoundTrip(endpoint, server, "hello")
	sent := 2
	for _, flood := range []struct{ size, count int }{{1, 30000}, {60000, 300}} {
		before, payload := relay.Metric("relay_drops_total", "receive_queue_overflow"), noise(flood.size)
		relay.Paused(func() {
			for range flood.count {
				player.Send(endpoint, payload)
				server.Send(source, payload)
			}
		})
		sent += 2 * flood.count
		rig.Eventually(t, "every packet to have an outcome", func() bool {
			return relay.Metric("relay_packets_total")+relay.Metric("relay_drops_total") == sent
		})
		assert.Greater(t, relay.Metric("relay_drops_total", "receive_queue_overflow"), before)
	}
}
