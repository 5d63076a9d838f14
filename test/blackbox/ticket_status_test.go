package blackbox

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/test/rig"
)

// unrulyName would break a row, a line of JSON or a terminal, if it weren't escaped.
const unrulyName = "al\"ice\n\x1b[2J\tx"

func ticketPath(hello string) string {
	return "/ticket?hello=" + base64.RawURLEncoding.EncodeToString([]byte(hello))
}

func TestOperatorSeesTicketsAndNeverAKey(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	server, sessionLog := rig.ListenUDP(t, backend), sessionLogPath(t)
	relay := rig.ServeFile(t, rig.RoutesFile(
		lockedRoute(t, "arena", "20000", backend, "withdrawn-tickets: [mallory, eve, eve]", newTicketKey, oldTicketKey), "udp/20001="+backend,
	), "--session-log", sessionLog, "--server-metrics", "--log-level", "debug")
	h := newHolder(t, "arena", unrulyName)
	first := h.Ticket
	h.join(rig.Player(t), endpoint).RoundTrip(endpoint, server, "opened")
	player := h.join(rig.Player(t), endpoint)
	require.True(t, h.greet(player, endpoint))
	player.RoundTrip(endpoint, server, "roamed")
	for outcome, n := range map[string]int{"challenged": 2, "opened": 1, "roamed": 1, "kept": 1} {
		assert.Equal(t, n, relay.Metric("relay_ticket_hellos_total", outcome), outcome)
	}

	routes := relay.Routes()
	assert.Equal(t, []any{"ticket", 0, &api.Tickets{Keys: 2, Withdrawn: 2}}, []any{routes[0].Kind, routes[0].Tokens, routes[0].Tickets})
	assert.Nil(t, routes[2].Tickets)
	assert.Equal(t, unrulyName, statusReport(t, relay.Relay, "arena").Sessions[0].TicketPlayer)

	var shown []string
	for _, c := range []struct {
		args []string
		want string
	}{
		{nil, `(?s)TICKETS\nudp/20000 +arena [^\n]* 2 keys, 2 withdrawn\n.*udp/20001 [^\n]* -\n`},
		{[]string{"arena"}, `TICKET OF\n127.0.0.1:.* "al\\"ice\\n\\x1b\[2J\\tx"\n`},
		{[]string{"--player", player.Addr().String()}, `\nTicket of: "al\\"ice\\n\\x1b\[2J\\tx"\n`},
	} {
		out, err := showStatus(t, relay.Admin(), c.args...)
		require.NoError(t, err, out)
		assert.Regexp(t, c.want, out)
		shown = append(shown, out)
	}
	for _, path := range slices.Concat(publicPaths, statusPaths, []string{"/sessions?server=arena", "/bans", ticketPath(h.nextHello())}) {
		status, body := relay.Get(path)
		assert.Equal(t, http.StatusOK, status, path)
		shown = append(shown, body)
	}
	relay.Stop()
	var line struct {
		Name string `json:"ticket_player"`
	}
	require.NoError(t, json.Unmarshal([]byte(rig.ReadFile(t, sessionLog)), &line))
	assert.Equal(t, unrulyName, line.Name)

	all := strings.Join(append(shown, relay.Log(), rig.ReadFile(t, sessionLog)), "\n")
	assert.NotContains(t, all, "\x1b")
	for _, secret := range [][]byte{[]byte(oldTicketKey), []byte(newTicketKey), first.Secret[:], h.Secret[:]} {
		for _, form := range []string{string(secret), hex.EncodeToString(secret), base64.RawStdEncoding.EncodeToString(secret), base64.RawURLEncoding.EncodeToString(secret)} {
			assert.NotContains(t, all, form)
		}
	}
}

func TestSessionLogThatHidesAddressesHidesTicketsToo(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	server, sessionLog := rig.ListenUDP(t, backend), sessionLogPath(t)
	relay := rig.ServeFile(t, rig.RoutesFile(lockedRoute(t, "arena", "20000", backend, "")), "--session-log", sessionLog, "--session-log-addresses", "network")
	newHolder(t, "arena", "alice").join(rig.Player(t), endpoint).RoundTrip(endpoint, server, "hello")
	relay.Stop()
	assert.Contains(t, rig.ReadFile(t, sessionLog), `"player":"127.0.0.0/24"`)
	assert.NotRegexp(t, "alice|ticket", rig.ReadFile(t, sessionLog))
}

func TestTicketPathTakesOnlyAHelloFromThisHost(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	relay := rig.ServeFile(t, rig.RoutesFile(lockedRoute(t, "arena", "20000", backend, ""), "{name: open, protocol: udp, listen: 20001, to: '"+backend+"'}"))
	verdicts := func(server string) (all []string) {
		var body api.TicketVerdicts
		_, text := relay.Get(ticketPath(newHolder(t, server, "alice").nextHello()))
		require.NoError(t, json.Unmarshal([]byte(text), &body), text)
		for _, r := range body.Routes {
			all = append(all, r.Protocol+" "+r.Verdict)
		}
		return all
	}
	assert.Equal(t, []string{"udp valid", "tcp valid"}, verdicts("arena"))
	assert.Equal(t, []string{"udp not_needed"}, verdicts("open"))
	assert.Empty(t, verdicts("nobody"))

	h := newHolder(t, "arena", "alice")
	hello := h.nextHello()
	for _, path := range []string{"/ticket", "/ticket?hello=*", "/ticket?hello=" + h.Text(), ticketPath(hello[:len(hello)-1]), ticketPath(hello + "x")} {
		status, body := relay.Get(path)
		assert.Equal(t, http.StatusBadRequest, status, path)
		assert.NotContains(t, body, h.Text())
	}
	conn := rig.Dial(t, relay.Admin())
	conn.Send(adminRequest("page.example.com", ticketPath(hello)))
	assert.Equal(t, http.StatusForbidden, adminAnswer(t, conn))
	assert.Zero(t, relay.Metric("relay_drops_total")+relay.Metric("relay_ticket_hellos_total"))
}
