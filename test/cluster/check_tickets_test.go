package cluster

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"gameserver.relay/relay/internal/tool/check"
	"gameserver.relay/relay/test/rig"
	"gameserver.relay/relay/ticket"
)

const ticketIsValid = "ticket is valid"

func TestCheckOfAServerThatNeedsTickets(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, w *world, config string) {
		w.control(config)
		c, g := w.checker(w.edge()), w.launch("arena")
		with := func(t ticket.Ticket) checker { return c.with("--ticket", t.Text()) }
		good, key := g.ticket("alice"), w.signingKey(w.namespace)
		alice := g.joinWith(good)

		c.shortTimeout().cantTell(g, trafficPasses, "turned away a probe that had no ticket", "pass --ticket")
		with(good).expect(g, check.Passed, "", `for the player "alice"`, "udp/"+g.endpoint()+": joined", "tcp/"+g.endpoint()+": joined")
		alice.play()

		claims := good.Claims()
		claims.Issued = claims.Issued.Add(-time.Hour)
		with(rig.Must(ticket.Sign(key, claims))(t)).fails(g, ticketIsValid, "for an earlier server of that name")
		with(w.sign(w.signingKey("another"), claims.Server, "alice")).fails(g, ticketIsValid, "no key of the route has signed it")
		assert.Contains(t, with(w.sign(key, "arena", "alice")).fails(g, ticketIsValid, `it is for the server "arena"`), claims.Server)
		g.annotate("withdrawn-tickets", "alice")
		with(good).fails(g, ticketIsValid, "have been withdrawn")
	})
}

func TestEdgeWithoutTicketKeysIsReported(t *testing.T) {
	w := newWorld(t)
	config := w.onePort("tickets: true")
	w.setTicketKeys(rig.Key)
	controller, first := w.control(config), w.edge()
	g := w.launch("arena")
	g.endpoint()
	w.deleteTicketKeys()
	w.failOver(controller, config)
	first.Kill()
	edge := w.edge().WaitReady()

	w.checker(edge).fails(g, edgeRoutes, "has no ticket keys", "Event TicketKeyUnavailable")
	out, err := rig.Command(t.Context(), "status", "--admin", edge.Admin(), "--interval", "100ms").CombinedOutput()
	assert.Error(t, err)
	assert.Regexp(t, `(?s)Error: .* refuses every ticket.* no keys\n`, string(out))
}
