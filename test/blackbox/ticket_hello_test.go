package blackbox

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/wire/ticket"
	"gameserver.relay/relay/test/rig"
)

const oldTicketKey, newTicketKey = "the key that tickets are signed with", "the key that comes after a rotation"

func signedBy(t *testing.T, key, server, player string, ttl time.Duration) ticket.Ticket {
	return ticket.NewSigner(key).Sign(rig.Must(ticket.NewBody(server, player, time.Now(), time.Now().Add(ttl)))(t))
}

// lockedRoute is a route that needs tickets, with a file of its own for its keys.
func lockedRoute(t *testing.T, name, listen, to, more string, keys ...string) string {
	if keys == nil {
		keys = []string{oldTicketKey}
	}
	return fmt.Sprintf("{name: %s, protocol: tcpudp, listen: '%s', to: '%s', ticket-key-file: %s, %s}", name, listen, to, rig.TempFile(t, strings.Join(keys, "\n")), more)
}

// holder says hello by hand, so that a test has every message.
type holder struct {
	ticket.Ticket
	t        *testing.T
	hello    ticket.Hello
	exchange *ticket.Exchange
	said     []string
}

func newHolder(t *testing.T, server, player string) *holder {
	return &holder{t: t, Ticket: signedBy(t, oldTicketKey, server, player, time.Hour)}
}

func (h *holder) nextHello() string {
	h.hello.Nonce++
	var b []byte
	b, h.exchange = h.hello.Append(nil, h.Ticket)
	h.said = append(h.said, string(b))
	return string(b)
}

// hear takes the reply to the last hello, and reports whether it is a welcome.
func (h *holder) hear(message string) bool {
	h.t.Helper()
	reply, ok := h.exchange.ParseReply([]byte(message), h.Ticket)
	require.True(h.t, ok, "%q is not a reply to the last hello", message)
	require.LessOrEqual(h.t, len(message), len(h.said[len(h.said)-1]))
	if reply.Welcome {
		h.Ticket = reply.Renewed
	} else {
		h.hello.Cookie = reply.Cookie
	}
	return reply.Welcome
}

// greet says one hello, and reports whether it is welcomed.
func (h *holder) greet(from *rig.UDP, to netip.AddrPort) bool {
	h.t.Helper()
	from.Send(to, h.nextHello())
	reply, source := from.Next("the reply to a hello")
	require.Equal(h.t, to, source)
	return h.hear(reply)
}

// join takes at most two round trips.
func (h *holder) join(from *rig.UDP, to netip.AddrPort) *rig.UDP {
	h.t.Helper()
	if !h.greet(from, to) {
		require.True(h.t, h.greet(from, to))
	}
	return from
}

func TestTicketsShareAPortAndLockOne(t *testing.T) {
	onBothPaths(t, func(t *testing.T, bed *testbed) {
		one, two, own := bed.server(game), bed.server(pod(7001)), bed.server(pod(7003))
		relay := bed.serveFile([]string{
			lockedRoute(t, "one", "20000", game, ""), lockedRoute(t, "two", "20000", pod(7001), "", newTicketKey, oldTicketKey),
			lockedRoute(t, "own", "20002-20003", pod(7002)+"-7003", ""),
		})
		for name, p := range map[string]pairing{"one": {bed.player(), one, edgeAddr}, "two": {bed.player(), two, edgeAddr}, "own": {bed.player(), own, edge(20003)}} {
			h := newHolder(t, name, "alice")
			source := bed.join(h.join(p.player, p.edgeAddr), p.edgeAddr, p.server)
			for range 3 {
				require.True(t, h.greet(p.player, p.edgeAddr), "a keepalive takes one round trip")
			}
			inKernel := func() {
				require.Equal(t, source, p.player.RoundTrip(p.edgeAddr, p.server, "the game has seen no hello"))
			}
			if bed.offload {
				assert.Equal(t, 2, bed.inKernel(inKernel), "and a hello doesn't pause the offload")
			}
			inKernel()
		}
		for _, r := range relay.Routes() {
			assert.Equal(t, r.Packets.ToServer, r.Packets.ToPlayer, "hellos and their replies aren't traffic")
		}
	})
}

func TestNoValidTicketGetsNoReplyAndNoSession(t *testing.T) {
	t.Parallel()
	for name, ports := range map[string][2]string{"shared": {"20000", backend}, "own": {"20000-20001", backend + "-7001"}} {
		t.Run(name, func(t *testing.T) {
			if !rig.Isolate(t) {
				return
			}
			server, stranger := rig.ListenUDP(t, backend), rig.Player(t)
			relay := rig.ServeFile(t, rig.RoutesFile(
				lockedRoute(t, "arena", ports[0], ports[1], "withdrawn-tickets: [mallory]"), lockedRoute(t, "other", "20002", backend, "", newTicketKey)))
			helloWith := func(with ticket.Ticket) string { return (&holder{Ticket: with}).nextHello() }
			good := signedBy(t, oldTicketKey, "arena", "alice", time.Hour)
			overheard := ticket.Ticket{Body: good.Body, Tag: good.Tag}
			longer := good
			longer.Body = good.Body.AppendRenewed(nil, time.Now().Add(2*time.Hour))

			drops := map[string][]string{
				"no_ticket": {"", "a scanner's probe", ticket.Magic[:7]},
				"bad_ticket": {
					ticket.Magic, helloWith(good)[:60], helloWith(good) + "x", helloWith(overheard), helloWith(longer),
					helloWith(signedBy(t, newTicketKey, "arena", "alice", time.Hour)), helloWith(signedBy(t, oldTicketKey, "other", "alice", time.Hour)),
				},
				"expired_ticket":   {helloWith(signedBy(t, oldTicketKey, "arena", "alice", -time.Second))},
				"withdrawn_ticket": {helloWith(signedBy(t, oldTicketKey, "arena", "mallory", time.Hour))},
			}
			for reason, datagrams := range drops {
				for _, d := range datagrams {
					stranger.Send(endpoint, d)
				}
				relay.WaitMetric(len(datagrams), "relay_drops_total", reason)
			}
			stranger.ExpectNothing()

			h := &holder{t: t, Ticket: good}
			require.False(t, h.greet(stranger, endpoint))
			stranger.Send(endpoint, "a ticket alone isn't enough")
			relay.WaitMetric(len(drops["no_ticket"])+1, "relay_drops_total", "no_ticket")
			assert.Zero(t, relay.Metric("relay_sessions"))
			h.join(stranger, endpoint).RoundTrip(endpoint, server, "the first datagram that the game sees")
		})
	}
}

// expectOnlyChallenges sends each of the hellos again.
func expectOnlyChallenges(t *testing.T, from *rig.UDP, to netip.AddrPort, hellos []string) {
	t.Helper()
	for _, hello := range hellos {
		from.Send(to, hello)
		reply, _ := from.Next("a challenge")
		require.Len(t, reply, ticket.ChallengeSize)
	}
}

func TestOverheardHelloTakesNothing(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	server, player, thief := rig.ListenUDP(t, backend), rig.Player(t), rig.ListenUDP(t, "127.0.0.2:0")
	edges := startMesh(t, 2, []string{lockedRoute(t, "arena", "IP4:20000", backend, "")})
	a, b, h := edges[0], edges[1], newHolder(t, "arena", "alice")

	require.False(t, h.greet(player, a.public()))
	answer := h.nextHello()
	expectOnlyChallenges(t, thief, a.public(), h.said) // the copy wins the race
	player.Send(a.public(), answer)
	welcome, _ := player.Next("a welcome")
	require.True(t, h.hear(welcome))
	source := player.RoundTrip(a.public(), server, "hello")

	for _, e := range edges {
		expectOnlyChallenges(t, thief, e.public(), h.said)
		thief.Send(e.public(), "let me in")
		e.WaitMetric(1, "relay_drops_total", "no_ticket")
	}
	assert.Equal(t, source, player.RoundTrip(a.public(), server, "undisturbed"))

	roamed := h.join(rig.ListenUDP(t, "127.0.0.3:0"), a.public())
	player.Send(a.public(), answer) // as if its address were forged
	a.WaitMetric(1, "relay_drops_total", "stale_hello")
	assert.Equal(t, source, roamed.RoundTrip(a.public(), server, "it doesn't move back"))
	assert.Zero(t, b.Metric("relay_sessions"))
}

func TestTicketIsRenewedPastItsExpiryAndItsKey(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	server := rig.ListenUDP(t, backend)
	route := func(keys ...string) string { return lockedRoute(t, "arena", "20000", backend, "", keys...) }
	relay := rig.ServeFile(t, rig.RoutesFile(route(oldTicketKey)))
	first := signedBy(t, oldTicketKey, "arena", "alice", time.Minute)
	h := &holder{t: t, Ticket: first}
	player := h.join(rig.Player(t), endpoint)
	source := player.RoundTrip(endpoint, server, "hello")
	assert.Greater(t, time.Until(h.Body.Expires()), 4*time.Minute)

	for _, keys := range [][]string{{oldTicketKey, newTicketKey}, {newTicketKey, oldTicketKey}, {newTicketKey}} {
		relay.SetRoutes(route(keys...))
		assert.Equal(t, source, player.RoundTrip(endpoint, server, "the session goes on"))
		require.True(t, h.greet(player, endpoint))
	}
	assert.Equal(t, source, h.join(rig.Player(t), endpoint).RoundTrip(endpoint, server, "and it can roam"))
	player.Send(endpoint, (&holder{Ticket: first}).nextHello())
	relay.WaitMetric(1, "relay_drops_total", "bad_ticket")
}

func TestWithdrawalAndTheServersEndCloseSessions(t *testing.T) {
	onBothPaths(t, func(t *testing.T, bed *testbed) {
		server, other := bed.server(game), lockedRoute(t, "other", "20000", pod(7001), "")
		relay := bed.serveFile([]string{lockedRoute(t, "arena", "20000", game, ""), other})
		alice, bob := newHolder(t, "arena", "alice").join(bed.player(), edgeAddr), newHolder(t, "arena", "bob").join(bed.player(), edgeAddr)
		sources := bed.joinAll([]*rig.UDP{alice, bob}, edgeAddr, server)

		relay.SetRoutes(lockedRoute(t, "arena", "20000", game, "withdrawn-tickets: [bob]"), other)
		bob.Send(edgeAddr, "withdrawn")
		relay.WaitMetric(1, "relay_drops_total", "no_ticket")
		assert.Equal(t, sources[0], alice.RoundTrip(edgeAddr, server, "still here"))

		relay.SetRoutes(other)
		alice.Send(edgeAddr, "to a server that has ended")
		relay.WaitMetric(2, "relay_drops_total", "no_ticket")
		assert.Zero(t, relay.Metric("relay_sessions"))
	})
}

func TestOneSocketGoesOnToItsNextMatch(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	one, two := rig.ListenUDP(t, backend), rig.ListenUDP(t, "127.0.0.1:7001")
	relay := rig.ServeFile(t, rig.RoutesFile(lockedRoute(t, "one", "20000", backend, ""), lockedRoute(t, "two", "20000", "127.0.0.1:7001", "")))
	first, player := newHolder(t, "one", "alice"), rig.Player(t)
	first.join(player, endpoint).RoundTrip(endpoint, one, "the first match")
	source := newHolder(t, "two", "alice").join(player, endpoint).RoundTrip(endpoint, two, "the second")
	player.Send(endpoint, first.said[1]) // it was delayed on its way
	relay.WaitMetric(1, "relay_drops_total", "stale_hello")

	voice := newHolder(t, "two", "alice")
	voice.hello.Channel = 1
	assert.NotEqual(t, source, voice.join(rig.Player(t), endpoint).RoundTrip(endpoint, two, "another channel"))
	assert.Equal(t, source, player.RoundTrip(endpoint, two, "has a session of its own"))
	assert.Equal(t, 2, relay.Metric("relay_sessions"))
}
