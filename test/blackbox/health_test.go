package blackbox

import (
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/wire/proxyproto"
	"gameserver.relay/relay/test/rig"
)

const (
	quickChecks = "health-interval: 100ms, health-rise: 1, health-fall: 1, "
	a2sRequest  = "\xff\xff\xff\xffTSource Engine Query\x00"
)

// answerUDP serves a port until the test ends. An empty answer is none.
func answerUDP(t *testing.T, port int, answer func(request string) string) {
	conn := rig.ListenUDP(t, loopback(port).String())
	go func() {
		for buffer := make([]byte, 2048); ; {
			n, from, err := conn.ReadFromUDPAddrPort(buffer)
			if err != nil {
				return
			}
			if reply := answer(string(buffer[:n])); reply != "" {
				_, _ = conn.WriteToUDPAddrPort([]byte(reply), from)
			}
		}
	}()
}

// sourceServer wants a challenge before it answers A2S_INFO. While it is hung, it gives only challenges. It echoes players with its name.
func sourceServer(name string, hung *atomic.Bool) func(string) string {
	return func(request string) string {
		switch {
		case request == a2sRequest+"salt" && !hung.Load():
			return "\xff\xff\xff\xffI\x11" + name
		case strings.HasPrefix(request, a2sRequest):
			return "\xff\xff\xff\xffAsalt"
		}
		return name + ":" + request
	}
}

// waitHealth waits for the verdicts on a route's backends, each as "alive" or the cause of its death.
func waitHealth(t *testing.T, relay *rig.Relay, index int, want ...string) (r api.Route) {
	t.Helper()
	var got []string
	defer func() { assert.Equal(t, want, got) }()
	rig.Eventually(t, "the verdicts", func() bool {
		r, got = relay.Routes()[index], nil
		for _, h := range r.Health {
			got = append(got, strings.TrimPrefix(h.State+h.Cause, "dead"))
		}
		return assert.ObjectsAreEqual(want, got)
	})
	return r
}

func TestDeadBackendGetsNoNewPlayers(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	var aHung, bHung atomic.Bool
	answerUDP(t, 7000, sourceServer("a", &aHung))
	answerUDP(t, 7001, sourceServer("b", &bHung))
	routeWith := func(more string) string {
		return "{name: arena, protocol: udp, listen: 20000, to: ['127.0.0.1:7000', '127.0.0.1:7001'], " + quickChecks + "health-check: a2s, health-timeout: 1s" + more + "}"
	}
	relay := rig.ServeFile(t, rig.RoutesFile(routeWith("")), "--server-metrics")
	join := func() (names string) {
		for range 4 {
			names += rig.Player(t).Ask(endpoint)
		}
		return names
	}
	waitHealth(t, relay.Relay, 0, "alive", "alive")
	first := rig.Player(t)
	require.Equal(t, "a", first.Ask(endpoint))

	aHung.Store(true)
	r := waitHealth(t, relay.Relay, 0, "wrong_answer", "alive")
	assert.Equal(t, "open", r.State)
	assert.Equal(t, "bbbb", join())
	assert.Equal(t, "a", first.Ask(endpoint), "a check ends no session")
	assert.EqualValues(t, r.Health[0].Since.Unix(), relay.Metric("relay_backend_dead_since_timestamp_seconds", "arena", "127.0.0.1:7000", "wrong_answer"))
	assert.Equal(t, 1, relay.Metric("relay_checked_backends", "dead"))
	relay.WaitLog("backend is dead")
	out := rig.Must(showStatus(t, relay.Admin(), "--interval", "100ms"))(t)
	assert.Regexp(t, `127.0.0.1:7000 +udp/20000 +arena +dead +\d+s +- +a wrong answer`, out)
	assert.Contains(t, out, "Warning: udp/20000 has a dead backend")

	relay.SetRoutes(routeWith(", packet-rate: 1000"))
	assert.Equal(t, r.Health[0].Since, relay.Routes()[0].Health[0].Since, "a reload keeps the verdict")

	bHung.Store(true)
	assert.Equal(t, "dead", waitHealth(t, relay.Relay, 0, "wrong_answer", "wrong_answer").State)
	assert.Equal(t, "abab", join(), "the check may be what is wrong")
	_, err := showStatus(t, relay.Admin(), "--interval", "100ms")
	assert.Error(t, err)

	aHung.Store(false)
	waitHealth(t, relay.Relay, 0, "alive", "wrong_answer")
	assert.Equal(t, "aaaa", join())
	relay.WaitLog("backend is alive again")

	relay.SetRoutes("udp/20000=127.0.0.1:7000+127.0.0.1:7001")
	assert.Contains(t, join(), "b")
	assert.Zero(t, relay.Metric("relay_checked_backends"))
}

func TestEachKindOfHealthCheck(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	const magic = "\x00\xff\xff\x00\xfe\xfe\xfe\xfe\xfd\xfd\xfd\xfd\x12\x34\x56\x78"
	answerUDP(t, 7000, func(ping string) string {
		if len(ping) != 33 || ping[0] != 1 || ping[9:25] != magic {
			return ""
		}
		return "\x1c" + ping[1:9] + "its GUID" + magic + "\x00\x04MCPE"
	})
	answerUDP(t, 7001, func(request string) string { return "you said " + request })
	answerUDP(t, 7002, func(request string) string {
		if h, size, err := proxyproto.Parse([]byte(request)); err == nil && h.Destination == loopback(7002) {
			return sourceServer("a", new(atomic.Bool))(request[size:])
		}
		return ""
	})
	rig.ListenTCP(t, "127.0.0.1:7003")
	proxied := rig.ListenTCP(t, "127.0.0.1:7004")
	cases := []struct {
		port          int
		options, want string
	}{
		{7000, "health-check: raknet", "alive"},
		{7000, "health-check: a2s, health-timeout: 50ms", "timeout"},
		{7001, "health-check: udp, health-send: Are You There, health-expect: said Are You", "alive"},
		{7001, "health-check: udp, health-send: 'hex:00 ff', health-expect: 'hex:2000FF'", "alive"},
		{7001, "health-check: udp, health-send: ping, health-expect: PING, health-timeout: 500ms", "wrong_answer"},
		{7002, "health-check: a2s, proxy-protocol: v2-every", "alive"},
		{7009, "health-check: raknet", "refused"},
		{7009, "health-check: raknet, health-port: 7000, proxy-protocol: v2", "alive"},
		{7003, "health-check: tcp", "alive"},
		{7009, "health-check: tcp", "refused"},
		{7004, "health-check: tcp, proxy-protocol: v2", "alive"},
		{7000, "health-check: raknet, sidecar: 7003", "alive"},
		{7000, "health-check: raknet, sidecar: 7009", "no_sidecar"},
	}
	var routes []string
	for i, c := range cases {
		routes = append(routes, fmt.Sprintf("{protocol: udp, listen: %d, to: '%s', %s}", 20000+i, loopback(c.port), quickChecks+c.options))
	}
	relay := rig.ServeFile(t, rig.RoutesFile(routes...), "--sidecar-key-file", rig.TempFile(t, rig.Key))
	for i, c := range cases {
		waitHealth(t, relay.Relay, i, c.want)
	}
	h, _, err := proxyproto.Parse([]byte(rig.Must(proxied.Next().Rest())(t)))
	require.NoError(t, err)
	assert.Equal(t, loopback(7004), h.Destination)
	assert.Zero(t, relay.Metric("relay_sessions_opened_total"))
	_, metrics := relay.Get("/metrics")
	assert.NotContains(t, metrics, "relay_backend_dead_since", "it names servers, and there is no --server-metrics")
}

func TestHealthCheckThroughAnAgent(t *testing.T) {
	withKernelTCP(t, func(t *testing.T, bed *kernelBed) {
		bed.edge.SetRoutes(bed.routes(quickChecks + "health-check: tcp")...)
		waitHealth(t, bed.edge.Relay, 0, "alive")
		waitHealth(t, bed.edge.Relay, 1, "alive")
		require.NoError(t, bed.tcp.Close())
		waitHealth(t, bed.edge.Relay, 0, "refused")
		if bed.agent != nil {
			assert.Zero(t, bed.agent.Metric("relay_drops_total")+bed.agent.Metric("relay_sessions_opened_total"))
			bed.agent.Stop()
			waitHealth(t, bed.edge.Relay, 0, "no_sidecar")
		}
	})
}

func TestSilentBackendsAreCheckedWithinBounds(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	silent := rig.Must(net.ListenPacket("udp4", ":7000"))(t)
	defer silent.Close() //nolint:errcheck // nothing is written to it
	var targets []string
	for i := range 1000 {
		targets = append(targets, fmt.Sprintf("127.1.%d.%d:7000", i/250, 1+i%250))
	}
	relay := rig.ServeFile(t, rig.RoutesFile())
	idle := relay.Usage().Descriptors
	relay.SetRoutes("{protocol: udp, listen: 20000, to: '" + strings.Join(targets, "+") + "', " + quickChecks + "health-check: a2s, health-timeout: 700ms}")
	rig.Eventually(t, "all to be dead", func() bool {
		require.Less(t, relay.Usage().Descriptors, idle+2*256+20)
		return relay.Metric("relay_checked_backends", "dead") == len(targets)
	})
	assert.LessOrEqual(t, strings.Count(relay.Log(), "backend is dead"), 100)
	relay.SetRoutes()
	rig.Eventually(t, "the sockets to close", func() bool { return relay.Usage().Descriptors <= idle+1 })
}

func TestEachAddressOfAHostNameIsCheckedAndDrained(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	setHosts(t, "127.0.0.1 game.test\n::1 game.test\n")
	routeWith := func(more string) string {
		return "{protocol: tcpudp, listen: 20000, to: 'game.test:7000', " + quickChecks + "health-check: tcp" + more + "}"
	}
	silent, server := rig.ListenUDP(t, "127.0.0.1:7000"), rig.ListenUDP(t, "[::1]:7000")
	rig.ListenTCP(t, "[::1]:7000")
	relay := rig.ServeFile(t, rig.RoutesFile(routeWith("")))
	waitHealth(t, relay.Relay, 0, "refused", "alive")
	player := rig.Player(t)
	source := player.RoundTrip(endpoint, server, "to the live address, though it is of the other family")
	silent.ExpectNothing()

	relay.SetRoutes(routeWith(", drain: 'game.test:7000'"))
	assert.Equal(t, source, player.RoundTrip(endpoint, server, "still here"))
	r := relay.Routes()[0]
	assert.Equal(t, "draining", r.State)
	assert.Equal(t, map[netip.AddrPort]int64{loopback(7000): 0, server.Addr(): 1}, r.DrainingSessions)
}
