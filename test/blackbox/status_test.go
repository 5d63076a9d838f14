package blackbox

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/tool/status"
	"gameserver.relay/relay/test/rig"
)

// showStatus runs `relay status`, and returns all that it prints.
func showStatus(t *testing.T, admin string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	defer cancel()
	out, err := rig.Command(ctx, append([]string{"status", "--admin", admin, "--interval", "100ms"}, args...)...).CombinedOutput()
	return string(out), err
}

func statusReport(t *testing.T, relay *rig.Relay, args ...string) (report status.Report) {
	t.Helper()
	out, err := showStatus(t, relay.Admin(), append(args, "-o", "json")...)
	require.NoError(t, err, out)
	require.NoError(t, json.Unmarshal([]byte(out), &report))
	return report
}

func arenaRoute(name, more string) string {
	return fmt.Sprintf(`{name: %q, protocol: tcpudp, listen: 20000, to: %q%s}`, name, game, more)
}

func TestStatusLeadsFromAGamesLogToThePlayer(t *testing.T) {
	onBothPaths(t, func(t *testing.T, bed *testbed) {
		udp, tcp, player := bed.server(game), bed.tcpServer(game), bed.player()
		relay := bed.serveFile([]string{arenaRoute("games/arena", ""), `{name: games/idle, protocol: udp, listen: 20001, to: "` + pod(7001) + `"}`}).Relay
		source := bed.join(player, edgeAddr, udp)
		var playerConn *rig.TCP
		bed.on(bed.players, func() { playerConn = rig.Dial(t, edgeAddr.String()) })
		serverConn := tcp.Next()
		playerConn.Exchange(serverConn, "hello")
		path := map[bool]string{false: "userspace", true: "kernel"}[bed.offload]

		for _, typed := range []string{"games/arena", "arena", "20000"} {
			out, err := showStatus(t, relay.Admin(), typed)
			require.NoError(t, err, out)
			assert.Regexp(t, fmt.Sprintf(`\n%s +%s +udp/20000 +%s +yes +\d+\.\ds +%s `, player.Addr(), source, game, path), out)
			assert.Regexp(t, fmt.Sprintf(`\n%s +%s +tcp/20000 +%s +yes +- +splice `, playerConn.LocalAddr(), serverConn.RemoteAddr(), game), out)
			assert.Regexp(t, `\nudp/20000 +games/arena +`+game+` +open +`+path+` +1 `, out)
			assert.NotContains(t, out, "games/idle")
		}
		out, err := showStatus(t, relay.Admin(), "lobby")
		require.Error(t, err)
		assert.Contains(t, out, `no edge has a route for "lobby"`)
	})
}

func TestEachRouteCountsItsOwnTraffic(t *testing.T) {
	onBothPaths(t, func(t *testing.T, bed *testbed) {
		server, player := bed.server(game), bed.player()
		denying := `{name: denying, protocol: udp, listen: 20001, to: "` + pod(7001) + `", deny: [198.18.0.0/24]}`
		relay := bed.serveFile([]string{arenaRoute("arena", ""), denying}, "--server-metrics")
		bed.join(player, edgeAddr, server)
		before := relay.Routes()[0].Traffic
		for range 50 {
			player.RoundTrip(edgeAddr, server, "12345")
			player.Send(edge(20001), "let me in")
		}
		want := api.Traffic{
			Packets: api.ByDirection{ToServer: before.Packets.ToServer + 50, ToPlayer: before.Packets.ToPlayer + 50},
			Bytes:   api.ByDirection{ToServer: before.Bytes.ToServer + 250, ToPlayer: before.Bytes.ToPlayer + 250},
		}
		relay.WaitMetric(50, "relay_drops_total")
		report := statusReport(t, relay.Relay)
		assert.Equal(t, want, report.Routes[0].Traffic)
		assert.Equal(t, api.Traffic{Drops: map[string]uint64{"denied": 50}}, report.Routes[2].Traffic)
		want.Drops = report.Routes[2].Drops
		assert.Equal(t, want, report.Edges[0].Traffic, "the routes add up to the edge")

		assert.EqualValues(t, want.Packets.ToPlayer, relay.Metric("relay_server_packets_total", "arena", "to_player"))
		assert.EqualValues(t, want.Bytes.ToServer, relay.Metric("relay_server_bytes_total", "arena", "udp", "to_server"))
		assert.Equal(t, 1, relay.Metric("relay_server_sessions", "arena"))
		assert.Equal(t, 50, relay.Metric("relay_server_drops_total", "denying", "denied"))
		_, metrics := relay.Get("/metrics")
		assert.Empty(t, rig.Must(promlint.New(strings.NewReader(metrics)).Lint())(t))

		// Nothing reads the counters between these packets and the change.
		roundTrips(t, player, edgeAddr, server)
		rig.WriteFile(t, relay.Path, rig.RoutesFile(`{name: next, protocol: udp, listen: 20000, to: "`+pod(7002)+`"}`))
		relay.Signal(syscall.SIGHUP)
		relay.WaitLog("config reloaded")
		require.Equal(t, "next", relay.Routes()[0].Name)
		assert.Zero(t, relay.Routes()[0].Traffic, "a port's next server starts from nothing")
		_, metrics = relay.Get("/metrics")
		assert.NotRegexp(t, `arena|"denying"`, metrics, "a server's metrics vanish with it")
	})
}

func TestStatusListsManySessions(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	server := rig.ListenUDP(t, backend)
	relay := rig.Serve(t, "--workers", "2", "--forward", "udp/20000="+backend)
	want := map[netip.AddrPort]netip.AddrPort{}
	for range 300 {
		player := rig.Player(t)
		want[player.Addr()] = player.RoundTrip(endpoint, server, "hello")
	}
	got := map[netip.AddrPort]netip.AddrPort{}
	for _, s := range statusReport(t, relay, "20000").Sessions {
		got[s.Player] = s.Source
	}
	assert.Equal(t, want, got)
	_, metrics := relay.Get("/metrics")
	assert.NotContains(t, metrics, "relay_server_", "those are opt-in")
}

func TestStatusWatchShowsRatesAndOutlastsAnEdge(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	server, player := rig.ListenUDP(t, backend), rig.Player(t)
	relay := rig.ServeFile(t, rig.RoutesFile(`{name: "red\e[31m\tarena", protocol: udp, listen: 20000, to: "`+backend+`"}`))
	tables := rig.Must(showStatus(t, relay.Admin()))(t)
	assert.Contains(t, tables, `"red\x1b[31m\tarena"`)
	assert.NotContains(t, tables, "\x1b")

	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	defer cancel()
	watch := rig.Command(ctx, "status", "--admin", relay.Admin(), "--watch", "--interval", "100ms", "-o", "json")
	lines := bufio.NewScanner(rig.Must(watch.StdoutPipe())(t))
	require.NoError(t, watch.Start())
	for _, moving := range []bool{true, false} {
		for report := (status.Report{}); report.Routes == nil || report.Routes[0].PerSecond.Bytes.ToPlayer > 0 != moving; {
			if moving {
				player.RoundTrip(endpoint, server, "hello")
			}
			require.True(t, lines.Scan())
			require.NoError(t, json.Unmarshal(lines.Bytes(), &report))
		}
	}
	relay.Stop()
	for failures := 0; failures < 2; {
		require.True(t, lines.Scan())
		failures += strings.Count(lines.Text(), "connection refused")
	}
	require.NoError(t, watch.Process.Signal(syscall.SIGINT))
	assert.NoError(t, watch.Wait())

	out, err := showStatus(t, relay.Admin())
	assert.Error(t, err)
	assert.Contains(t, out, "connection refused")
}

func TestStatusFromAnotherHostSaysHowToGetIn(t *testing.T) {
	inTestbed(t, false, func(t *testing.T, bed *testbed) {
		rig.StartAt(t, "198.18.0.1:8000", "serve", "--forward", "udp/20000="+game).WaitLog("msg=ready")
		rig.StartAt(t, "198.18.0.1:8001", "serve", "--forward", "udp/20001="+game, "--admin-allow", "198.18.0.0/15").WaitReady()
		bed.on(bed.pods, func() {
			out, err := showStatus(t, "198.18.0.1:8000")
			require.Error(t, err)
			assert.Regexp(t, `^relay: 198.18.0.1:8000 refuses /status: .*--admin-allow.*leave --admin out`, out)

			out, err = showStatus(t, "198.18.0.1:8001", "20001")
			require.NoError(t, err, out)
			assert.Regexp(t, `(?s)udp/20001 .*Sessions left out: .*refuses /sessions`, out)
		})
	})
}

func TestStatusFailsForARouteThatHasFailed(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	taken := rig.ListenUDP(t, "0.0.0.0:20000")
	relay := rig.ServeFile(t, rig.RoutesFile(`udp/20000=`+backend))
	out, err := showStatus(t, relay.Admin())
	require.EqualError(t, err, "exit status 1")
	assert.Regexp(t, `\nError: udp/20000 has failed: .*address already in use`, out)

	require.NoError(t, taken.Close())
	rig.WriteFile(t, relay.Path, "routes: [")
	relay.Signal(syscall.SIGHUP)
	relay.WaitMetric(0, "relay_config_last_reload_successful")
	rig.Eventually(t, "the route to open", func() bool { return relay.Routes()[0].State == "open" })
	assert.Regexp(t, "has refused its config file", statusReport(t, relay.Relay).Warnings)
}

func TestTransitTimeIncludesTheWaitInTheSocket(t *testing.T) {
	onBothPaths(t, func(t *testing.T, bed *testbed) {
		server, player := bed.server(game), bed.player()
		relay := bed.serve("--forward", gameRoute)
		rig.Eventually(t, "the kernel to begin stamping", func() bool {
			bed.player().RoundTrip(edgeAddr, server, "hello")
			return relay.Metric("relay_transit_seconds_count") > 0
		})
		beyond := func() int {
			_, page := relay.Get("/metrics")
			var within, all int
			match := regexp.MustCompile(`le="0.262144"} (\d+)\n.*\+Inf"} (\d+)`).FindStringSubmatch(page)
			rig.Must(fmt.Sscan(match[1]+" "+match[2], &within, &all))(t)
			return all - within
		}
		before := beyond()
		relay.Paused(func() {
			for range 3 {
				player.Send(edgeAddr, "wait")
			}
			server.ExpectNothing() // for longer than the last bound
		})
		for range 3 {
			server.Expect("wait")
		}
		assert.Equal(t, before+3, beyond())
	})
}

func TestALowDescriptorLimitIsWarnedOf(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	ample := rig.Serve(t, "--max-sessions", "100", "--forward", "udp/20000="+backend)
	ample.WaitLog("msg=ready")
	assert.NotContains(t, ample.Log(), "descriptor")
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 1024, Max: 1024}))
	limited := rig.Serve(t, "--forward", "udp/21000-21099=127.0.0.1:7000-7099")
	limited.WaitLog("the descriptor limit is low")
	assert.Regexp(t, `WARN msg="the descriptor limit is low.* limit=1024 fix="raise the hard limit to 32768 or more: ulimit`, limited.Log())
}

func TestStatusKnowsThatASidecarShowsThePlayer(t *testing.T) {
	withSidecar(t, func(t *testing.T, bed *testbed, _ *rig.Relay) {
		player := bed.player()
		seen := player.RoundTrip(edgeAddr, bed.server(game), "hello")
		sessions := statusReport(t, bed.relay, "20000").Sessions
		require.Len(t, sessions, 1)
		assert.Equal(t, []netip.AddrPort{player.Addr(), seen}, []netip.AddrPort{sessions[0].Player, sessions[0].Source})

		standIn := bed.player6().RoundTrip(rig.Addr("[fd00::1]:20001"), bed.server(pod(7001)), "hello")
		assert.Contains(t, rig.Must(showStatus(t, bed.relay.Admin(), "20001"))(t), " or "+standIn.String()+" ")
	})
}
