// Package ticketed admits players by their tickets, and lets their UDP sessions roam.
//
// A hello takes three steps. Its ticket must be authentic, or there is no reply (verify.go). It must have a
// cookie for the address that it comes from, or the reply is a challenge (cookie.go). Only then does it
// open a session or move one (udp.go), so nothing is stored for a sender who fails either check.
package ticketed

import (
	"crypto/rand"
	"net/netip"
	"time"

	"gameserver.relay/relay/internal/forward/admit"
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/mmsg"
	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/wire/ticket"
)

// Process is what an edge's workers share. It is safe for concurrent use.
type Process struct {
	cookieKey [32]byte // of this process alone, so no hello is of use on another edge, or after a restart
	byHolder  registry[holderKey]
	byFlow    registry[flowKey]
}

// A route's or a port's RouteState identifies it on every worker.
type (
	holderKey struct {
		route *admit.RouteState
		route.Holder
	}
	flowKey struct {
		port *admit.RouteState
		flow mmsg.Flow
	}
)

// NewProcess returns a Process with no sessions.
func NewProcess() *Process {
	p := new(Process)
	_, _ = rand.Read(p.cookieKey[:]) // it never fails
	return p
}

// Worker is a udp.Lock and a tcp.Lock for one loop.
type Worker struct {
	Counters Counters

	process  *Process
	verifier Verifier
	cookies  cookies
	reply    []byte
}

// Counters count the hellos that have been answered. The others are among the drops.
type Counters struct {
	Challenged, Opened, Kept, Roamed uint64
}

// Add adds o's counts to c.
func (c *Counters) Add(o *Counters) {
	c.Challenged, c.Opened, c.Kept, c.Roamed = c.Challenged+o.Challenged, c.Opened+o.Opened, c.Kept+o.Kept, c.Roamed+o.Roamed
}

// NewWorker returns the lock for one more loop.
func (p *Process) NewWorker() *Worker {
	return &Worker{process: p, cookies: newCookies(p.cookieKey[:])}
}

// Answer implements tcp.Lock. TCP shows that the address is real, but only a challenge shows that the hello isn't a copy.
func (w *Worker) Answer(h *ticket.Hello, gate *admit.Gate, player netip.AddrPort) (reply []byte, welcome bool, refusal meter.Reason) {
	now := time.Now()
	t, exchange, refusal := w.check(h, gate, player, now)
	switch {
	case refusal != meter.None:
		return nil, false, refusal
	case !w.cookies.valid(h, &gate.Route, player, now):
		return w.challenge(exchange, h, &gate.Route, player, now), false, meter.None
	}
	w.Counters.Opened++
	return w.welcome(exchange, t), true, meter.None // a connection can't roam, so its ticket isn't renewed
}

// check decides whether a hello gets any reply.
func (w *Worker) check(h *ticket.Hello, gate *admit.Gate, player netip.AddrPort, now time.Time) (ticket.Ticket, *ticket.Exchange, meter.Reason) {
	t, refusal := w.verifier.Verify(h.Body, h.Tag, &gate.Route.Tickets, now)
	if refusal != meter.None {
		return t, nil, refusal
	}
	exchange := h.Verify(t)
	if exchange == nil {
		return t, nil, meter.BadTicket
	}
	return t, exchange, gate.CheckPlayer(player)
}

func (w *Worker) challenge(e *ticket.Exchange, h *ticket.Hello, r *route.Route, player netip.AddrPort, now time.Time) []byte {
	w.Counters.Challenged++
	w.reply = e.AppendChallenge(w.reply[:0], w.cookies.issue(h, r, player, now.UnixMicro()))
	return w.reply
}

func (w *Worker) welcome(e *ticket.Exchange, next ticket.Ticket) []byte {
	w.reply = e.AppendWelcome(w.reply[:0], next)
	return w.reply
}
