package blackbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/test/rig"
)

// routeWithKeyFile is a UDP route to the usual backend.
func routeWithKeyFile(name, listen, keyFile, more string) string {
	to := backend
	if strings.Contains(listen, "-") {
		to += "-7001"
	}
	return fmt.Sprintf("{name: %s, protocol: udp, listen: %s, to: '%s', ticket-key-file: %s, %s}", name, listen, to, keyFile, more)
}

// acceptsKey reports whether a hello with a ticket that the key has signed is challenged, and not dropped.
func acceptsKey(t *testing.T, relay *rig.Relay, server, key string) bool {
	t.Helper()
	counts := func() (challenged, dropped int) {
		return relay.Metric("relay_ticket_hellos_total", "challenged"), relay.Metric("relay_drops_total", "bad_ticket")
	}
	challenged, dropped := counts()
	rig.Player(t).Send(endpoint, (&holder{Ticket: signedBy(t, key, server, "alice", time.Hour)}).nextHello())
	var accepted bool
	rig.Eventually(t, "the hello to be counted", func() bool {
		nowChallenged, nowDropped := counts()
		accepted = nowChallenged > challenged
		return accepted || nowDropped > dropped
	})
	return accepted
}

func TestMistakeWithTicketsGetsItsLineAndCause(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	t.Chdir(t.TempDir())
	const pasted = "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff"
	rig.WriteFile(t, "keys", oldTicketKey)
	rig.WriteFile(t, "short", oldTicketKey+"\nhunter2")
	require.NoError(t, syscall.Mkfifo("pipe", 0o600))
	with := func(more string) string { return routeWithKeyFile("a", "20000", "keys", more) }
	var many []string
	for i := range 300 {
		many = append(many, fmt.Sprintf("p%0120d", i))
	}
	for _, c := range []struct {
		routes []string
		want   string
	}{
		{[]string{"{protocol: udp, listen: 1, to: 'h:1', ticket-key-file: keys}"}, `f:2: a route with ticket-key-file needs a "name"`},
		{[]string{"{protocol: udp, listen: 1, to: 'h:1', withdrawn-tickets: []}"}, "f:2: withdrawn-tickets needs ticket-key-file"},
		{[]string{"{name: a, protocol: tcp, listen: 1, to: 'h:1', ticket-key-file: keys, names: [h]}"}, "f:2: a route can have names or ticket-key-file"},
		{[]string{"{name: a, protocol: tcp, listen: 1, to: 'h:1', ticket-key-file: keys, tcp-path: kernel}"}, "f:2: a route can have tcp-path: kernel or ticket-key-file"},
		{[]string{with("tokens: [YWJj]")}, "f:2: a route can have tokens or ticket-key-file"},
		{[]string{with("outbound: 192.0.2.0/24")}, "f:2: a route can have outbound or ticket-key-file"},
		{[]string{with(`withdrawn-tickets: ["a\nb"]`)}, "f:2: withdrawn-tickets: a player's name must be on one line"},
		{[]string{with(`withdrawn-tickets: ""`)}, "f:2: withdrawn-tickets: a player's name must have 1 to 128 bytes"},
		{[]string{with("withdrawn-tickets: [" + strings.Join(many, ",") + "]")}, "f:2: withdrawn-tickets: the list is longer than 32 KiB"},
		{[]string{with(""), with("")}, "f:3: the route at f:2 has the same name and port"},
		{[]string{"{name: a, protocol: tcp, listen: 1, to: 'h:1', ticket-key-file: keys}", "{name: a, protocol: tcpudp, listen: 1, to: 'h:2', ticket-key-file: keys}"}, "f:3: the route at f:2 has the same name and port"},
		{[]string{with(""), udpRoute}, "f:3: udp/20000 overlaps the route at f:2: routes share a port by tickets only if"},
		{[]string{with(""), routeWithKeyFile("b", "20000-20001", "keys", "")}, "f:3: udp/20000 overlaps the route at f:2: routes share"},
		{[]string{routeWithKeyFile("a", "1", "''", "")}, "f:2: ticket-key-file: want the path of a file"},
		{[]string{routeWithKeyFile("a", "1", pasted, "")}, "f:2: ticket-key-file: want the path of a file, and not a key"},
		{[]string{with(""), routeWithKeyFile("b", "1", "missing", "")}, "missing: no such file"},
		{[]string{routeWithKeyFile("a", "1", "short", "")}, "short: line 2: a key needs 32 characters"},
		{[]string{routeWithKeyFile("a", "1", "pipe", "")}, "pipe is not a regular file"},
	} {
		rig.WriteFile(t, "f", rig.RoutesFile(c.routes...))
		got, status := outcome(t, "", "config", "validate", "f")
		assert.Equal(t, 1, status, c.want)
		assert.Contains(t, got, c.want)
		assert.Regexp(t, `^relay: f:\d: `, got)
		assert.NotRegexp(t, pasted+"|hunter2|"+oldTicketKey, got)
	}
	started, status := outcome(t, "", "serve", "--config", "f")
	assert.Equal(t, 1, status)
	assert.Contains(t, started, "pipe is not a regular file")
	got, _ := outcome(t, "", "config", "validate", "--skip-ticket-keys", "f")
	assert.Equal(t, "f: good for relay serve: 1 route\n", got)
	rig.WriteFile(t, "f", rig.RoutesFile(with("withdrawn-tickets: bob"), routeWithKeyFile("b", "20000", "./keys", "")))
	got, _ = outcome(t, "", "config", "validate", "f")
	assert.Equal(t, "f: good for relay serve: 2 routes, 1 ticket key file\n", got)
}

func TestTicketKeysFollowTheirFile(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	server, config := rig.ListenUDP(t, backend), filepath.Join(t.TempDir(), "relay.yaml")
	keys := filepath.Join(filepath.Dir(config), "keys")
	var routes []string
	for i := range 1000 {
		routes = append(routes, routeWithKeyFile(fmt.Sprint("s", i), "20000", "keys", ""))
	}
	rig.WriteFile(t, keys, oldTicketKey)
	rig.WriteFile(t, config, rig.RoutesFile(routes...))
	args := []string{"--config", config, "--state-dir", t.TempDir()}
	relay := rig.Serve(t, args...)
	player := newHolder(t, "s7", "alice").join(rig.Player(t), endpoint)
	source := player.RoundTrip(endpoint, server, "before")
	require.False(t, acceptsKey(t, relay, "s999", newTicketKey))

	rig.WriteFile(t, keys, newTicketKey+"\r\n")
	relay.WaitLog("ticket keys reloaded")
	assert.True(t, acceptsKey(t, relay, "s999", newTicketKey))
	assert.False(t, acceptsKey(t, relay, "s0", oldTicketKey))
	assert.Equal(t, 1, strings.Count(relay.Log(), "ticket keys reloaded"), "the file is read once for all its routes")

	rig.WriteFile(t, keys, oldTicketKey+"\nhunter2")
	relay.Signal(syscall.SIGHUP)
	relay.WaitLog("config reloaded")
	assert.Regexp(t, "ticket keys can't be reloaded, so the last good ones stay.*keys: line 2", relay.Log())
	assert.Contains(t, fmt.Sprint(statusReport(t, relay).Warnings), "has refused a file of ticket keys")
	assert.True(t, acceptsKey(t, relay, "s0", newTicketKey))

	next := rig.Serve(t, append(args, "--take-over")...)
	require.NoError(t, relay.Wait())
	assert.True(t, acceptsKey(t, next, "s0", newTicketKey), "a take-over inherits the last good keys")
	assert.Equal(t, 1, next.Metric("relay_ticket_bad_key_files"))
	rig.WriteFile(t, keys, newTicketKey)
	next.WaitMetric(0, "relay_ticket_bad_key_files")
	assert.Equal(t, source, player.RoundTrip(endpoint, server, "after"))
	assert.NotRegexp(t, oldTicketKey+"|"+newTicketKey+"|hunter2", relay.Log()+next.Log())
}

func TestConfigThatLacksAKeyFileIsAppliedWhenThatComes(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	relay := rig.ServeFile(t, rig.RoutesFile())
	rig.WriteFile(t, relay.Path, rig.RoutesFile(routeWithKeyFile("arena", "20000", "keys", "")))
	relay.WaitLog("keys: no such file")
	assert.Empty(t, relay.Routes())
	require.NoError(t, os.Symlink(rig.TempFile(t, oldTicketKey), filepath.Join(filepath.Dir(relay.Path), "keys")))
	relay.WaitLog("route added")
	assert.True(t, acceptsKey(t, relay.Relay, "arena", oldTicketKey))
}

func TestHalfWrittenFileLetsNobodyIn(t *testing.T) {
	t.Parallel()
	for name, cutAt := range map[string]string{"lock": "    ticket-key-file", "list": "      - mallory"} {
		t.Run(name, func(t *testing.T) {
			if !rig.Isolate(t) {
				return
			}
			text := fmt.Sprintf(`routes:
  - name: arena
    protocol: udp
    listen: 20000-20001
    to: %s-7001
    ticket-key-file: %s
    withdrawn-tickets:
      - eve
      - mallory
`, backend, rig.TempFile(t, oldTicketKey))
			relay := rig.ServeFile(t, text)
			written, rest, _ := strings.Cut("#"+strings.Repeat(" longer", len(text))+"\n"+text, cutAt)

			require.NoError(t, writeTo(t, relay.Path, os.O_TRUNC, written).Close())
			relay.WaitLog("it is applied once it has been still")
			require.NoError(t, writeTo(t, relay.Path, os.O_APPEND, cutAt+rest).Close())
			relay.WaitMetric(1, "relay_config_reloads_total", "success")
			assert.NotContains(t, relay.Log(), "route changed")
		})
	}
}

func TestRouteWithTicketsIsKnownByItsName(t *testing.T) {
	t.Parallel()
	for name, listen := range map[string]string{"shared": "20000", "own": "20000-20001"} {
		t.Run(name, func(t *testing.T) {
			if !rig.Isolate(t) {
				return
			}
			server, keys, moreKeys := rig.ListenUDP(t, backend), rig.TempFile(t, oldTicketKey), rig.TempFile(t, newTicketKey+"\n"+oldTicketKey)
			relay := rig.ServeFile(t, rig.RoutesFile(routeWithKeyFile("arena", listen, keys, "")))
			player := newHolder(t, "arena", "alice").join(rig.Player(t), endpoint)
			source := player.RoundTrip(endpoint, server, "alone")

			second := routeWithKeyFile("second", map[string]string{"shared": "20000", "own": "20002"}[name], keys, "")
			relay.SetRoutes(second, routeWithKeyFile("arena", listen, moreKeys, "withdrawn-tickets: [mallory, ' alice']"))
			assert.Equal(t, source, player.RoundTrip(endpoint, server, "beside another"))
			relay.WaitLog(`changes="ticket keys: 1 added, 0 removed; withdrawn-tickets: 2 added, 0 removed"`)

			relay.SetRoutes(second, routeWithKeyFile("renamed", listen, moreKeys, ""))
			relay.WaitMetric(0, "relay_sessions")
			assert.False(t, acceptsKey(t, relay.Relay, "arena", oldTicketKey))
			assert.True(t, acceptsKey(t, relay.Relay, "renamed", oldTicketKey))
			assert.NotRegexp(t, oldTicketKey+"|"+newTicketKey+"|mallory", relay.Log())
		})
	}
}
