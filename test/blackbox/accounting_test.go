package blackbox

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"gameserver.relay/relay/internal/route"
	relayresource "gameserver.relay/relay/internal/xds/resource"
	"gameserver.relay/relay/test/rig"
)

func TestANamespacesTrafficOutlastsItsRoutes(t *testing.T) {
	onBothPaths(t, func(t *testing.T, bed *testbed) {
		plane, server, path := startControlPlane(t), bed.server(game), sessionLogPath(t)
		serverIn := func(namespace string) route.Route {
			return route.Route{
				Key: route.Key{Protocol: route.UDP, Port: 20000}, Name: namespace + "/arena", Owner: namespace, Backends: []netip.AddrPort{rig.Addr(game)},
			}
		}
		var capabilities relayresource.Capabilities
		plane.setRoutes(capabilities, serverIn("red"))
		relay := bed.serve("--xds", controlPlaneAddr, "--xds-node", "edge", "--session-log", path)

		// The last datagrams are sent after the last scrape, so the offload has yet to report them when the route changes.
		playUnobserved := func() {
			player := bed.player()
			bed.join(player, edgeAddr, server)
			player.RoundTrip(edgeAddr, server, strings.Repeat("x", 1000))
		}
		playUnobserved()
		plane.setRoutes(capabilities, serverIn("blue"))
		rig.Eventually(t, "the first server's line", func() bool { return len(readSessionLog(t, path)) == 1 })
		red := relay.Metric("relay_bytes_total")
		assert.Zero(t, relay.Routes()[0].Bytes, "another server starts from zero")

		playUnobserved()
		plane.setRoutes(capabilities)
		rig.Eventually(t, "the second server's line", func() bool { return len(readSessionLog(t, path)) == 2 })
		want := map[string]int{"red": red, "blue": relay.Metric("relay_bytes_total") - red}
		for _, line := range readSessionLog(t, path) {
			assert.Greater(t, want[line.Namespace], 2000)
			assert.EqualValues(t, want[line.Namespace], line.Bytes.ToServer+line.Bytes.ToPlayer)
			assert.Equal(t, "route_changed", line.Cause)
		}
		rig.Consistently(t, 4*rig.Quiet, "the namespaces have their traffic", func() bool { // until the routes' counters have been let go
			return relay.Metric("relay_namespace_bytes_total", "red") == want["red"] && relay.Metric("relay_namespace_bytes_total", "blue") == want["blue"]
		})
	})
}

func TestAServerKeepsItsCountersWhenItsTargetIsEdited(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	named := func(name string, port int) string {
		return fmt.Sprintf("{protocol: udp, listen: 20000, to: '127.0.0.1:%d', name: '%s'}", port, name)
	}
	first, second, player := rig.ListenUDP(t, backend), rig.ListenUDP(t, "127.0.0.1:7001"), rig.Player(t)
	relay := rig.ServeFile(t, rig.RoutesFile(named("eu/arena", 7000)), "--server-metrics")
	player.RoundTrip(endpoint, first, "hello")
	relay.SetRoutes(named("eu/arena", 7001))
	player.RoundTrip(endpoint, second, "hello")
	relay.WaitMetric(20, "relay_server_bytes_total", "eu/arena")

	relay.SetRoutes(named("eu/lobby", 7000))
	player.RoundTrip(endpoint, first, "hello")
	relay.WaitMetric(10, "relay_server_bytes_total", "eu/lobby")
	relay.WaitMetric(30, "relay_namespace_bytes_total", "")
}

func TestAReloadLogsWhatHasChanged(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	const byToken = "{protocol: udp, listen: 20002, to: '127.0.0.1:7002', tokens: %s}"
	relay := rig.ServeFile(t, rig.RoutesFile(
		"{protocol: udp, listen: 20000, to: '127.0.0.1:7000', name: arena, packet-rate: 10}",
		"{protocol: tcp, listen: 20001, to: '127.0.0.1:7001'}",
		fmt.Sprintf(byToken, encoded("old-secret")),
		"{protocol: udp, listen: 20003, to: '127.0.0.1:7003'}",
	))
	relay.SetFile("session-rate: 50\n" + rig.RoutesFile(
		"{protocol: udp, listen: 20000, to: '127.0.0.1:7005', name: arena, packet-rate: 20}",
		fmt.Sprintf(byToken, encoded("new-secret")),
		"{protocol: udp, listen: 20003, to: '127.0.0.1:7003'}",
		"{protocol: udp, listen: 21000-21099, to: '127.0.0.1:8000-8099'}",
	))
	log := relay.Log()
	for _, want := range []string{
		`"route changed" route=udp/20000 server=arena changes="to: 127.0.0.1:7000 -> 127.0.0.1:7005; packet-rate: 10 -> 20; its sessions end"`,
		`"route removed" route=tcp/20001`, `changes="tokens: 1 added, 1 removed"`, `"route added" route=udp/21000`,
		"session-rate: 1000 -> 50", "unlisted=80", "added=100 removed=1 changed=2",
	} {
		assert.Contains(t, log, want)
	}
	assert.Equal(t, 20, strings.Count(log, "route added"))
	assert.NotRegexp(t, "20003|secret|b2xkLXNlY3JldA|bmV3LXNlY3JldA", log)
}
