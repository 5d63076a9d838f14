package blackbox

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/test/rig"
)

// act runs a command against some relays, and returns all that it prints.
func act(t *testing.T, command string, relays ...*rig.Relay) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	defer cancel()
	args := strings.Fields(command)
	for _, r := range relays {
		args = append(args, "--admin", r.Admin())
	}
	out, err := rig.Command(ctx, args...).CombinedOutput()
	return string(out), err
}

func mustAct(t *testing.T, command string, relays ...*rig.Relay) string {
	t.Helper()
	out, err := act(t, command, relays...)
	require.NoError(t, err, out)
	return out
}

func failsToAct(t *testing.T, command string, relays ...*rig.Relay) string {
	t.Helper()
	out, err := act(t, command, relays...)
	require.EqualError(t, err, "exit status 1", out)
	return out
}

func requireWasReset(t *testing.T, ends ...*rig.TCP) {
	t.Helper()
	for _, end := range ends {
		_, err := end.Rest()
		require.ErrorIs(t, err, syscall.ECONNRESET)
	}
}

// requireBanned requires that a player's datagram is dropped for a ban.
func requireBanned(t *testing.T, relay *rig.Relay, player *rig.UDP, to netip.AddrPort) {
	t.Helper()
	before := relay.Metric("relay_drops_total", "udp", "banned")
	player.Send(to, "let me in")
	relay.WaitMetric(before+1, "relay_drops_total", "udp", "banned")
}

func TestKickAndBanEndSessionsOnEveryPath(t *testing.T) {
	onBothPaths(t, func(t *testing.T, bed *testbed) {
		server, tcp := bed.server(game), bed.tcpServer(game)
		tcpRoute := "{protocol: tcp, listen: 20000, to: '" + game + "'}"
		if bed.offload {
			tcpRoute = kernelRoute(20000, game, "")
		}
		log := sessionLogPath(t)
		relay := bed.serveFile([]string{"{protocol: udp, listen: 20000, to: '" + game + "'}", tcpRoute}, "--session-log", log).Relay
		first, second, other := bed.player(), bed.player(), bed.player6()
		otherEdge := rig.Addr("[fd00::1]:20000")
		connect := func() (player, pod *rig.TCP) {
			bed.on(bed.players, func() { player = rig.Dial(t, edgeAddr.String()) })
			pod = tcp.Next()
			player.Exchange(pod, "hello")
			return player, pod
		}
		sources := bed.joinAll([]*rig.UDP{first, second}, edgeAddr, server)
		otherSource := other.RoundTrip(otherEdge, server, "hello")
		player, pod := connect()
		if bed.offload {
			relay.WaitMetric(1, "relay_offload_connections")
		}

		out := mustAct(t, "kick "+first.Addr().String(), relay)
		assert.Contains(t, out, "Ended 1 UDP session and 0 TCP connections")
		assert.Contains(t, out, "next datagram opens a new session")
		server.Send(sources[0], "to the kicked session")
		first.ExpectNothing()
		assert.Equal(t, sources[1], second.RoundTrip(edgeAddr, server, "another port plays on"))
		assert.NotEqual(t, sources[0], first.RoundTrip(edgeAddr, server, "back again"))

		assert.Contains(t, mustAct(t, "kick 198.18.0.2", relay), "Ended 2 UDP sessions and 1 TCP connection")
		requireWasReset(t, player, pod)
		assert.Contains(t, failsToAct(t, "kick 198.18.0.2", relay), "has no session")
		assert.Equal(t, 4, relay.Metric("relay_sessions_kicked_total"))
		relay.WaitLog("player=198.18.0.2 udp=2 tcp=1")
		assert.Regexp(t, `msg="player kicked" uid=\d+ by=\S+@`, relay.Log())

		source := bed.join(first, edgeAddr, server)
		player, pod = connect()
		out = mustAct(t, "ban 198.18.0.0/24 --for 1h", relay)
		assert.Contains(t, out, "Ended 1 UDP session and 1 TCP connection")
		assert.Contains(t, out, "will lose the ban if it is restarted: it has no --state-dir")
		requireWasReset(t, player, pod)
		server.Send(source, "to the banned session")
		requireBanned(t, relay, first, edgeAddr)
		first.ExpectNothing()
		assert.True(t, bed.refused(edgeAddr))
		assert.Equal(t, []int{2, 1, 0}, []int{
			relay.Metric("relay_sessions_evicted_total", "banned"), relay.Metric("relay_drops_total", "tcp", "banned"), relay.Metric("relay_drops_total", "denied"),
		})
		assert.Equal(t, otherSource, other.RoundTrip(otherEdge, server, "another network plays on"))

		rig.Eventually(t, "the sessions' last lines", func() bool { return len(readSessionLog(t, log).ends()) >= 6 })
		assert.ElementsMatch(t, strings.Fields("kicked kicked kicked kicked banned banned"), readSessionLog(t, log).ends())

		assert.NotContains(t, mustAct(t, "unban 198.18.0.0/24", relay), "Warning")
		first.RoundTrip(edgeAddr, server, "forgiven")
		connect()
	})
}

func TestKickAndBanReachAMovedSession(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	server, player := rig.ListenUDP(t, backend), rig.Player(t)
	edges := startMesh(t, 2, plainMeshRoute)
	a, b := edges[0], edges[1]
	move := func() netip.AddrPort {
		b.waitKnows(0)
		source := player.RoundTrip(a.public(), server, "hello")
		b.waitKnows(1)
		require.Equal(t, source, player.RoundTrip(b.public(), server, "moved"))
		return source
	}
	source := move()
	assert.Contains(t, mustAct(t, "kick 127.0.0.1", b.Relay, a.Relay), "Ended 1 UDP session and 0 TCP connections of 127.0.0.1 on "+a.Admin())
	server.Send(source, "to the kicked session")
	player.ExpectNothing()

	move()
	mustAct(t, "ban 127.0.0.1 --for 1h", b.Relay)
	requireBanned(t, b.Relay, player, b.public())
	out, _ := showStatus(t, a.Admin(), "--admin", b.Admin())
	assert.Contains(t, out, "only 1 of 2 edges have the ban of 127.0.0.1/32")
}

func TestBansOverlapAndEndByThemselves(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	server, to := rig.ListenUDP(t, backend), rig.Addr("127.0.0.1:20000")
	relay := rig.Serve(t, "--forward", "udp/20000="+backend)
	inner, outer := rig.ListenUDP(t, "127.0.9.1:0"), rig.ListenUDP(t, "127.0.9.2:0")
	mustAct(t, "ban 127.0.9.1 --for 7d", relay)
	mustAct(t, "ban 127.0.9.77/24 --for 1h", relay)
	requireBanned(t, relay, outer, to)
	assert.Contains(t, failsToAct(t, "unban 127.0.9.2", relay), "127.0.9.0/24 is still banned")
	tables, err := showStatus(t, relay.Admin())
	require.NoError(t, err)
	assert.Regexp(t, `BANNED +UNTIL +LEFT +EDGES\n127.0.9.1/32 +\S+Z +[67]d\S* +1\n127.0.9.0/24 `, tables)

	assert.Contains(t, mustAct(t, "ban 127.0.9.0/24 --for 1s", relay), "replaces its earlier ban")
	relay.WaitMetric(1, "relay_bans")
	outer.RoundTrip(to, server, "the time is up")
	requireBanned(t, relay, inner, to)
}

func TestBanOutlivesACrashAndATakeOver(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	dir, to, player := t.TempDir(), rig.Addr("127.0.0.1:20000"), rig.Player(t)
	server, args, file := rig.ListenUDP(t, backend), []string{"--forward", "udp/20000=" + backend}, filepath.Join(dir, "bans")
	relay := rig.Start(t, serveOn(dir, args...)...).WaitReady()
	assert.NotContains(t, mustAct(t, "ban 127.0.0.1 --for 1h", relay), "Warning")
	out, err := act(t, "check 20000 --timeout 300ms", relay)
	assert.EqualError(t, err, "exit status 2")
	assert.Contains(t, out, "this machine is in 127.0.0.1/32, which is banned")
	assert.Equal(t, os.FileMode(0o600), rig.Must(os.Stat(file))(t).Mode())
	relay.Kill()
	relay = rig.Start(t, serveOn(dir, args...)...).WaitReady()
	requireBanned(t, relay, player, to)

	// A ban that can't be saved is in force all the same, and passes to the next process.
	obstacle := filepath.Join(dir, "bans.new")
	rig.Eventually(t, "any save after the start to end", func() bool { return os.MkdirAll(filepath.Join(obstacle, "full"), 0o700) == nil })
	assert.Contains(t, mustAct(t, "ban 127.0.9.1 --for 1h", relay), "will lose the ban if it is restarted")
	relay = takeOver(t, relay, dir, args...)
	requireBanned(t, relay, player, to)
	requireBanned(t, relay, rig.ListenUDP(t, "127.0.9.1:0"), to)
	require.NoError(t, os.RemoveAll(obstacle))
	rig.Eventually(t, "the ban to be saved", func() bool { return strings.Contains(string(rig.Must(os.ReadFile(file))(t)), "127.0.9.1/32") })

	mustAct(t, "unban 127.0.0.1", relay)
	relay.Kill()
	relay = rig.Start(t, serveOn(dir, args...)...).WaitReady()
	player.RoundTrip(to, server, "forgiven")
	assert.Equal(t, 1, relay.Metric("relay_bans"))

	relay.Stop()
	rig.WriteFile(t, file, "relay-bans 2\n")
	assert.Regexp(t, `saved bans are ignored.*reads only`, rig.Start(t, serveOn(dir, args...)...).WaitReady().Log())
	assert.Equal(t, "relay-bans 2\n", string(rig.Must(os.ReadFile(file+".damaged"))(t)))
}

func TestBansThatCouldNotBeReadAreMergedLater(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	dir := filepath.Join(t.TempDir(), "state")
	file := filepath.Join(dir, "bans")
	hasBoth := func() bool {
		text, _ := os.ReadFile(file)
		return strings.Contains(string(text), "192.0.2.1/32") && strings.Contains(string(text), "192.0.2.2/32")
	}
	require.NoError(t, os.Mkdir(dir, 0o700))
	rig.WriteFile(t, file, route.Bans{{Network: netip.MustParsePrefix("192.0.2.1/32"), Until: time.Now().Add(time.Hour)}}.Text())
	lock := rig.Must(os.Open(dir))(t)
	require.NoError(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
	relay := rig.Serve(t, "--forward", "udp/20000="+backend, "--state-dir", dir)
	assert.Contains(t, mustAct(t, "ban 192.0.2.2 --for 1h", relay), "the saved bans can't be read")

	require.NoError(t, lock.Close())
	rig.Eventually(t, "the lists to be merged", hasBoth)
	assert.Equal(t, 2, relay.Metric("relay_bans"))

	require.NoError(t, os.Rename(dir, dir+".gone"))
	rig.Eventually(t, "the bans to be in a new folder", hasBoth)
}

func TestFullListOfBansRefusesOneMore(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	var bans route.Bans
	for addr := netip.MustParseAddr("127.1.0.0"); len(bans) < route.MaxBans; addr = addr.Next() {
		bans = append(bans, route.Ban{Network: netip.PrefixFrom(addr, 32), Until: time.Now().Add(time.Hour)})
	}
	dir := t.TempDir()
	rig.WriteFile(t, filepath.Join(dir, "bans"), bans.Text())
	relay := rig.Serve(t, "--state-dir", dir, "--forward", "udp/20000="+backend)
	requireBanned(t, relay, rig.ListenUDP(t, "127.1.39.15:0"), rig.Addr("127.0.0.1:20000"))
	assert.Contains(t, failsToAct(t, "ban 192.0.2.1 --for 1h", relay), "10000 bans, which is the limit")
	tables, _ := showStatus(t, relay.Admin())
	assert.Contains(t, tables, "and 9980 more bans")
}

func TestBadBansAreRefused(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	relay := rig.Serve(t, "--forward", "udp/20000="+backend)
	for command, want := range map[string]string{
		"ban 0.0.0.0/0 --for 1h":      "pass --allow-wide",
		"ban ::ffff:0:0/104 --for 1h": "0.0.0.0/8 is wider than a /16",
		"ban 2000::/3 --for 1h":       "wider than a /32",
		"ban 192.0.2.1":               "say how long",
		"ban 192.0.2.1 --for 366d":    "from 1s to 365d",
		"ban 192.0.2.1:80 --for 1h":   "not an address without a port",
		"kick 192.0.2.0/24":           "is no player",
	} {
		assert.Contains(t, failsToAct(t, command, relay), want)
	}
	assert.Zero(t, relay.Metric("relay_bans"))
	mustAct(t, "ban 198.18.0.0/15 --for 1h --allow-wide", relay)

	follower := rig.Start(t, "serve", "--xds", "127.0.0.1:1")
	assert.Contains(t, failsToAct(t, "ban 192.0.2.1 --for 1h", follower), "gets its bans from its control plane")
	assert.Zero(t, follower.Metric("relay_bans"))
}

func TestOnlyAnAdministratorsOwnRequestCanBan(t *testing.T) {
	inTestbed(t, false, func(t *testing.T, _ *testbed) {
		relay := rig.StartAt(t, "127.0.0.1:8000", "serve", "--forward", "tcp/20000=127.0.0.1:8000").WaitReady()
		const ban = `{"network": "192.0.2.1", "seconds": 60}`
		send := func(method, url, body string, headers ...string) (int, string) {
			request := rig.Must(http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body)))(t)
			request.Header.Set("Content-Type", "application/json")
			for _, header := range headers {
				name, value, _ := strings.Cut(header, ": ")
				if request.Header.Set(name, value); name == "Host" {
					request.Host = value
				}
			}
			response, err := http.DefaultClient.Do(request)
			require.NoError(t, err)
			defer response.Body.Close()
			return response.StatusCode, string(rig.Must(io.ReadAll(response.Body))(t))
		}
		for _, c := range []struct{ method, path, body string }{
			{"POST", "/bans", ban}, {"DELETE", "/bans", `{"network": "192.0.2.1"}`}, {"POST", "/kick", `{"player": "192.0.2.1"}`},
		} {
			url := "http://127.0.0.1:8000" + c.path
			for _, header := range []string{
				"Origin: https://example.com", "Origin: null", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site", "Host: example.com",
				"Content-Type: text/plain", "Content-Type: application/x-www-form-urlencoded", "Content-Type: ",
			} {
				status, _ := send(c.method, url, c.body, header)
				assert.Equal(t, http.StatusForbidden, status, "%s %s with %s", c.method, c.path, header)
			}
			status, body := send(c.method, "http://127.0.0.1:20000"+c.path, c.body)
			assert.Equal(t, http.StatusForbidden, status)
			assert.Contains(t, body, "came through one of the relay's routes")
			status, _ = send(http.MethodOptions, url, "", "Origin: https://example.com", "Access-Control-Request-Method: "+c.method)
			assert.Equal(t, http.StatusMethodNotAllowed, status)
			for _, bad := range []string{"", "[", `{"route": "arena"}`, fmt.Sprintf(`{"by": %q}`, strings.Repeat("x", 2000))} {
				status, _ = send(c.method, url, bad)
				assert.Equal(t, http.StatusBadRequest, status, "%.30s", bad)
			}
		}
		assert.NotRegexp(t, "banned|kicked", relay.Log())
		for range 20 {
			send(http.MethodPost, "http://127.0.0.1:8000/kick", "[")
		}

		status, body := send(http.MethodPost, "http://127.0.0.1:8000/bans", `{"network": "192.0.2.1", "seconds": 60, "by": "a\nb"}`)
		require.Equal(t, http.StatusOK, status, body)
		relay.WaitLog(fmt.Sprintf(`level=WARN msg="network banned" uid=%d by="a\nb" network=192.0.2.1/32 until=`, os.Geteuid()))
		assert.Equal(t, 10, strings.Count(relay.Log(), `level=WARN msg="command refused" command="POST /kick"`))

		// The allow list opens the status, but neither the bans nor the commands.
		open := rig.StartAt(t, "198.18.0.1:0", "serve", "--forward", "udp/20001="+game, "--admin-allow", "198.18.0.0/24").WaitReady()
		status, _ = open.Get("/bans")
		assert.Equal(t, http.StatusForbidden, status)
		for _, command := range []string{"ban 192.0.2.1 --for 1h", "unban 192.0.2.1", "kick 192.0.2.1"} {
			assert.Contains(t, failsToAct(t, command, open), "only served on loopback")
		}
	})
}
