package blackbox

import (
	"io"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/wire/ticket"
	"gameserver.relay/relay/test/rig"
)

// hearOn reads a reply from a connection, and reports whether it is a welcome.
func (h *holder) hearOn(c *rig.TCP) bool {
	h.t.Helper()
	require.NoError(h.t, c.SetReadDeadline(rig.Deadline()))
	b := make([]byte, ticket.WelcomeSize)
	rig.Must(io.ReadFull(c, b[:ticket.ChallengeSize]))(h.t)
	rig.Must(io.ReadFull(c, b[ticket.ChallengeSize:ticket.ReplySize(b)]))(h.t)
	return h.hear(string(b[:ticket.ReplySize(b)]))
}

// connect sends early right behind its second hello.
func (h *holder) connect(early string) *rig.TCP {
	h.t.Helper()
	c := rig.Dial(h.t, public)
	c.Send(h.nextHello())
	require.False(h.t, h.hearOn(c))
	c.Send(h.nextHello() + early)
	require.True(h.t, h.hearOn(c))
	return c
}

func TestTicketOnTCP(t *testing.T) {
	t.Parallel()
	for name, ports := range map[string][2]string{"shared": {"20000", backend}, "own": {"20000-20001", backend + "-7001"}} {
		t.Run(name, func(t *testing.T) {
			if !rig.Isolate(t) {
				return
			}
			servers := rig.ListenTCP(t, backend)
			relay := rig.ServeFile(t, rig.RoutesFile(lockedRoute(t, "arena", ports[0], ports[1], "")))
			for reason, first := range map[string]string{
				"no_ticket":      get("arena", "/"),
				"bad_ticket":     newHolder(t, "lobby", "alice").nextHello(),
				"expired_ticket": (&holder{Ticket: signedBy(t, oldTicketKey, "arena", "alice", -time.Second)}).nextHello(),
			} {
				stranger := rig.Dial(t, public)
				stranger.Send(first)
				expectRest(t, stranger, "", syscall.ECONNRESET)
				relay.WaitMetric(1, "relay_drops_total", reason)
			}

			h := newHolder(t, "arena", "alice")
			alice, aliceServer := h.connect("early"), servers.Next()
			aliceServer.Expect("early")
			alice.Exchange(aliceServer, "and no hello")

			thief := rig.Dial(t, public)
			thief.Send(h.said[0] + h.said[1] + h.said[1] + h.said[1])
			_, err := thief.Rest()
			require.ErrorIs(t, err, syscall.ECONNRESET)

			bob, bobServer := newHolder(t, "arena", "bob").connect(""), servers.Next()
			bobServer.Send("the server speaks first")
			bob.Expect("the server speaks first")
			relay.SetRoutes(lockedRoute(t, "arena", ports[0], ports[1], "withdrawn-tickets: [bob]"))
			requireWasReset(t, bob, bobServer)
			alice.Exchange(aliceServer, "still here")
		})
	}
}

func TestTicketOnTCPOutlivesATakeOver(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	servers, dir := rig.ListenTCP(t, backend), t.TempDir()
	old := rig.Start(t, serveOn(dir, withRoutes(t, lockedRoute(t, "arena", "20000", backend, ""))...)...).WaitReady()
	alice, aliceServer := newHolder(t, "arena", "alice").connect(""), servers.Next()
	bob, bobServer := newHolder(t, "arena", "bob").connect(""), servers.Next()
	h, joining := newHolder(t, "arena", "carol"), rig.Dial(t, public)
	args := withRoutes(t, lockedRoute(t, "arena", "20000", backend, "withdrawn-tickets: [bob]"))
	joining.Send(h.nextHello())
	require.False(t, h.hearOn(joining))

	takeOver(t, old, dir, args...)
	for _, welcome := range []bool{false, true} { // the new process has cookies of its own
		joining.Send(h.nextHello())
		require.Equal(t, welcome, h.hearOn(joining))
	}
	joining.Exchange(servers.Next(), "hello")
	alice.Exchange(aliceServer, "still here")
	requireWasReset(t, bob, bobServer)
}

func TestTicketComesBeforeTLS(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	e, servers := newEndingTLS(t), rig.ListenTCP(t, backend)
	relay := rig.ServeFile(t, rig.RoutesFile(lockedRoute(t, "arena", "20000", backend, e.key)))
	_, err := rig.Dial(t, public).TryTLS(e.Client(playHost))
	require.Error(t, err)
	player, server := newHolder(t, "arena", "alice").connect("").TLS(e.Client(playHost)), servers.Next()
	player.Exchange(server, "hello")
	relay.SetRoutes(lockedRoute(t, "arena", "20000", backend, e.key+", withdrawn-tickets: [alice]"))
	requireWasReset(t, player.Raw, server)
}
