package blackbox

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/tool/check"
	"gameserver.relay/relay/test/rig"
	"gameserver.relay/relay/test/testca"
)

func TestCheckOfAServerThatNeedsTickets(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	startStandIns(t, 1)
	answerUDP(t, 7001, func(request string) string { return map[string]string{"?": "!"}[request] })
	onArrival(t, "udp dport 20009 drop")
	keys, certificate := rig.TempFile(t, oldTicketKey), testca.New().Issue("play.example.com")
	route := func(name, protocol, listen, to, more string) string {
		return fmt.Sprintf("{name: %s, protocol: %s, listen: %s, to: '127.0.0.1:%s', ticket-key-file: %s, %s}", name, protocol, listen, to, keys, more)
	}
	relay := rig.ServeFile(t, rig.RoutesFile(
		route("arena", "tcpudp", "20000", "7000", "withdrawn-tickets: [mallory]"),
		route("quiet", "udp", "20000", "7001", ""),
		route("down", "tcp", "20000", "7008", ""),
		route("private", "udp", "20000", "7000", "deny: 127.0.0.1"),
		route("secure", "tcp", "20000", "7000", "tls-cert: "+rig.TempFile(t, string(certificate.CertPEM)+string(certificate.KeyPEM))),
		route("own", "udp", "20002-20003", "7000-7001", ""),
		route("blocked", "udp", "20009", "7000", ""),
		"{name: open, protocol: udp, listen: 20010, to: '127.0.0.1:7000'}",
	))
	alice := newHolder(t, "arena", "alice").join(rig.Player(t), endpoint)
	good := func(server string) string { return signedBy(t, oldTicketKey, server, "alice", time.Hour).Text() }
	damaged := signedBy(t, oldTicketKey, "arena", "alice", time.Hour)
	damaged.Secret[3]++

	const valid, traffic, short = "ticket is valid", "traffic passes", "--timeout=300ms"
	for _, c := range []struct {
		args         []string
		ticket       string
		status       int
		stage, words string
	}{
		{[]string{"arena"}, good("arena"), 0, "", "udp/127.0.0.1:20000: joined with the ticket, answered in"},
		{[]string{"tcp/20000"}, good("arena"), 0, "", "tcp/127.0.0.1:20000: joined with the ticket, answered in"},
		{[]string{"secure"}, good("secure"), 0, "", "over TLS 1.3"},
		{[]string{"20002"}, good("own"), 0, "", `for the player "alice" until`},
		{[]string{"open"}, good("arena"), 0, "", "the server admits players who have none"},
		{[]string{"quiet", "--payload", "3f"}, good("quiet"), 0, "", "answered in"},
		{[]string{"quiet", short}, good("quiet"), 2, traffic, "the game was silent"}, // though it has answered that session before
		{[]string{"down"}, good("down"), 1, traffic, "1 as connect_refused"},
		{[]string{"private", short}, good("private"), 2, traffic, "as denied"},
		{[]string{"blocked", short}, good("blocked"), 1, traffic, "no edge saw its hello"},

		{[]string{"arena", short}, "", 2, traffic, "turned away a probe that had no ticket, as it should"},
		{[]string{"secure"}, "", 2, traffic, "turned away a probe that had no ticket, as it should"},
		{[]string{"own", short}, "", 2, traffic, "ok       drops                  none"},
		{[]string{"blocked", short}, "", 1, traffic, "no edge saw a probe without a ticket"},

		{[]string{"arena"}, good("quiet"), 1, valid, `it is for the server "quiet", and this one is "arena"`},
		{[]string{"arena"}, signedBy(t, newTicketKey, "arena", "alice", time.Hour).Text(), 1, valid, "no key of the route has signed it"},
		{[]string{"arena"}, damaged.Text(), 1, valid, "its secret is damaged"},
		{[]string{"arena"}, signedBy(t, oldTicketKey, "arena", "alice", -48*time.Hour).Text(), 1, valid, "it expired at"},
		{[]string{"arena"}, signedBy(t, oldTicketKey, "arena", "mallory", time.Hour).Text(), 1, valid, `the tickets of the player "mallory" have been withdrawn`},
	} {
		args := append([]string{"--admin", relay.Admin(), "-o", "json"}, c.args...)
		if c.ticket != "" {
			args = append(args, "--ticket", c.ticket)
		}
		out, status := checkRoute(t, args...)
		var report check.Report
		require.NoError(t, json.Unmarshal([]byte(out), &report), "%s: %s", c.args, out)
		assert.Equal(t, []any{c.status, c.stage}, []any{status, report.Stage}, out)
		assert.Contains(t, fmt.Sprint(report), c.words)
		assert.False(t, c.ticket != "" && strings.Contains(out, c.ticket))
		if c.args[0] == "arena" && c.status == 0 {
			alice.Ask(endpoint) // the check has left her session where it was
		}
	}

	cut := good("arena")[:40]
	out, status := outcome(t, "", "check", "arena", "--admin", relay.Admin(), "--ticket", cut)
	assert.Equal(t, 1, status)
	assert.Equal(t, "relay: not a ticket: it is cut short\n", out)
}
