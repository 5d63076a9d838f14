package blackbox

import (
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/tool/verdict"
	"gameserver.relay/relay/test/netns"
	"gameserver.relay/relay/test/rig"
)

// waitPing waits for the first backend's state. Naming a server starts a burst.
func waitPing(t *testing.T, relay *rig.Relay, server, state string) (ping api.Ping) {
	t.Helper()
	rig.Eventually(t, "a backend that is "+state, func() bool {
		ping = rig.Must(api.At(relay.Admin()).Latency(t.Context(), server))(t).Pings[0]
		return ping.State == state
	})
	return ping
}

// echoRequests is how many the calling thread's network has received, over IPv4.
func echoRequests(t *testing.T) int {
	lines := slices.DeleteFunc(strings.Split(string(rig.Must(os.ReadFile("/proc/thread-self/net/snmp"))(t)), "\n"), func(line string) bool { return !strings.HasPrefix(line, "Icmp:") })
	return rig.Must(strconv.Atoi(strings.Fields(lines[1])[slices.Index(strings.Fields(lines[0]), "InEchos")]))(t)
}

func TestASlowServerShowsInStatusAndMetrics(t *testing.T) {
	inTestbed(t, false, func(t *testing.T, inner *testbed) {
		bed := newLagBed(t, inner, verdict.EdgeToServer, false)
		waitPing(t, bed.relay, "", api.PingAnswering) // though nobody has asked about it
		bed.link.Impair(slow)
		assert.Regexp(t, `\nPINGED +FROM +STATE +RTT +LOWEST +JITTER +LOSS\n198.18.1.2 +\S+ +answering +[1-9]\d\d\.\d\dms `, bed.status("ticking"))
		out, err := showStatus(t, bed.relay.Admin())
		require.NoError(t, err, out)
		assert.Regexp(t, ` RTT +LOSS\nudp/20000 .* [1-9]\d\d\.\d\dms +\d+%\n`, out)
		assert.Contains(t, out, "Warning: the backend 198.18.1.2 answers the pings of")
		checked, _ := rig.Command(t.Context(), "check", "answering", "--admin", bed.relay.Admin()).CombinedOutput()
		assert.Contains(t, string(checked), "the backend 198.18.1.2 answers the pings of")
		_, page := bed.relay.Get("/metrics")
		assert.Regexp(t, `\nrelay_backend_highest_rtt_seconds 0\.[1-9]`, page)
		assert.NotContains(t, page, "198.18.1.2")
	})
}

func TestADeadServerIsNamed(t *testing.T) {
	inTestbed(t, false, func(t *testing.T, inner *testbed) {
		bed := newLagBed(t, inner, verdict.EdgeToServer, false)
		waitPing(t, bed.relay, "ticking", api.PingAnswering)
		bed.link.Impair(netns.Impairment{Loss: 1})
		bed.expect(verdict.EdgeToServer, lagGames[:3])
		assert.Equal(t, 1, bed.relay.Metric("relay_backend_ping_addresses", "silent"))
	})
}

func TestAFirewallsRuleForICMPIsNotLoss(t *testing.T) {
	inTestbed(t, false, func(t *testing.T, inner *testbed) {
		var unblock func()
		inner.on(inner.pods, func() { unblock = block(t, "icmp type echo-request") })
		bed := newLagBed(t, inner, verdict.NothingFound, false)
		ping := waitPing(t, bed.relay, "ticking", api.PingUnmeasurable)
		assert.Nil(t, ping.PingFigures)
		assert.Contains(t, ping.Reason, "never answered")
		assert.Zero(t, bed.relay.Metric("relay_backend_pings_total"))

		bed.on(bed.pods, func() { unblock(); block(t, "icmp type echo-request limit rate over 20/second") })
		waitPing(t, bed.relay, "ticking", api.PingAnswering)
		bed.expect(verdict.CantTell, lagGames[:3])
		assert.NotZero(t, bed.relay.Metric("relay_backend_pings_total", "lost"))
	})
}

func TestPingsSayWhyTheyCantBeSent(t *testing.T) {
	inTestbed(t, false, func(t *testing.T, bed *testbed) {
		six := bed.families()[1]
		relay := bed.serve("--forward", gameRoute6)
		six.player.RoundTrip(six.edgeAddr, six.server, "hello")
		name := relay.Routes()[0].Name
		assert.Contains(t, waitPing(t, relay, name, api.PingUnmeasurable).Reason, "net.ipv4.ping_group_range")
		allowPings(t)
		assert.Equal(t, netip.MustParseAddr("fd00:1::2"), waitPing(t, relay, name, api.PingAnswering).Address)
		six.server.ExpectNothing()
	})
}

func TestPingsCanBeTurnedOff(t *testing.T) {
	inTestbed(t, false, func(t *testing.T, bed *testbed) {
		allowPings(t)
		relay := bed.serve("--forward", gameRoute, "--ping-backends=false")
		bed.player().RoundTrip(edgeAddr, bed.server(game), "hello")
		out, err := showStatus(t, relay.Admin(), "20000", "--interval", "300ms")
		require.NoError(t, err, out)
		assert.Contains(t, out, "Not measurable: the edge has --ping-backends=false\n")
		bed.on(bed.pods, func() { assert.Zero(t, echoRequests(t)) })
	})
}

func TestPingsAreBoundedAndOnlyForBackendsWithSessions(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	allowPings(t)
	routes := []string{"{name: idle, protocol: udp, listen: 19999, to: '127.0.3.1:7000'}"}
	for i := range 100 {
		routes = append(routes, fmt.Sprintf("{name: many, protocol: udp, listen: %d, to: '127.0.2.%d:%d'}", 20000+i, i+1, 7001+i))
	}
	relay := rig.ServeFile(t, rig.RoutesFile(routes...))
	client, player := api.At(relay.Admin()), rig.Player(t)
	assert.Empty(t, rig.Must(client.Latency(t.Context(), "idle"))(t).Pings)
	for i := range 100 {
		player.RoundTrip(loopback(20000+i), rig.ListenUDP(t, fmt.Sprintf("127.0.2.%d:%d", i+1, 7001+i)), "hello")
	}
	assert.Empty(t, rig.Must(client.Latency(t.Context(), "many", netip.MustParseAddr("127.0.3.1")))(t).Pings)
	code, _ := relay.Get("/latency?server=many&backend=pod")
	assert.Equal(t, http.StatusBadRequest, code)

	start, before := time.Now(), echoRequests(t)
	rig.Eventually(t, "two pairs of pings for each backend", func() bool {
		require.Len(t, rig.Must(client.Latency(t.Context(), "many"))(t).Pings, 100)
		return echoRequests(t)-before >= 400
	})
	assert.LessOrEqual(t, float64(echoRequests(t)-before), 225*time.Since(start).Seconds()+18)
	assert.Equal(t, 100, relay.Metric("relay_backend_ping_addresses"))
}
