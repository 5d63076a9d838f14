package check

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"gameserver.relay/relay/ticket"
)

// probeChannel is the last, which a game is least likely to use. A hello takes its channel's session from whoever has it.
const probeChannel = ticket.Channels - 1

// refusedEarly are the other reasons for which an edge can drop a probe before it has found its route.
var refusedEarly = []string{"denied", "banned", "source_session_limit", "bad_header", "receive_queue_overflow", "descriptor_limit"}

// lock is how a probe gets into a port that needs tickets.
type lock struct {
	ticket *ticket.Ticket // nil if the user has none, and the probe is meant to be turned away
}

// lockIf returns nil unless the port needs tickets.
func lockIf(needed bool, t *ticket.Ticket) *lock {
	if !needed {
		return nil
	}
	return &lock{t}
}

// join shows the ticket on the probe's new socket. On UDP it replaces that.
func (l *lock) join(ctx context.Context, p *probeResult, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	dialled, udp := p.conn.(*net.UDPConn)
	if !udp {
		return ticket.Handshake(ctx, p.conn, *l.ticket)
	}
	// The dial has resolved the edge's name, and vetted its address. But the client needs a socket that isn't connected.
	edge := dialled.RemoteAddr().(*net.UDPAddr).AddrPort()
	socket, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(p.from.Addr(), 0)))
	if err != nil {
		return err
	}
	p.from = netip.AddrPortFrom(p.from.Addr(), socket.LocalAddr().(*net.UDPAddr).AddrPort().Port())
	session, err := (&ticket.Dialer{Channel: probeChannel, Timeout: timeout}).Wrap(ctx, socket, edge, *l.ticket)
	if err == nil {
		p.conn, _ = session, dialled.Close()
	}
	return err
}

// explainLock corrects f, which says how far a probe has got, for a port that needs tickets. unseen is the finding if no edge has seen it.
func explainLock(f Finding, p probeResult, t trace, unseen Finding) Finding {
	switch {
	case p.lock == nil || p.conn == nil && !p.closedByPeer():
		return f
	case p.lock.ticket == nil:
		return explainTurnedAway(p, t, unseen)
	case p.joined:
		f.Detail = "joined with the ticket, " + f.Detail
		return f
	case len(t.drops) > 0:
		return f
	}
	others := t.edgeDropsAmong(append(refusedEarly, "bad_ticket", "expired_ticket", "withdrawn_ticket")...)
	switch {
	case errors.Is(p.err, ticket.ErrNoSession):
		f = failed("an edge accepted the ticket, and then sent no welcome").fix("look at the drops in `relay status`")
	case !errors.Is(p.err, ticket.ErrNoAnswer):
		f = failed("it can't join: %v", p.err).fix("see that the ticket is current, and that the address leads to the edges")
	case t.complete && len(others) == 0:
		return unseen
	case others["denied"]+others["banned"] > 0:
		f = unknown("its hello got no reply").fix("check again from a machine that should be admitted")
	default:
		f = failed("its hello got no reply, which is also how an edge refuses a ticket").fix(fixRefusedTicket)
	}
	if len(others) > 0 {
		f = f.note("meanwhile the edges dropped %s, which may be this probe or others' traffic", formatDrops(others))
	}
	return f
}

// explainTurnedAway is for a probe without a ticket. Silence is right for that, and only the edges' drops show that it has arrived.
func explainTurnedAway(p probeResult, t trace, unseen Finding) Finding {
	others := t.edgeDropsAmong(refusedEarly...)
	switch {
	case p.answered:
		return failed("something answered a probe that had no ticket").fix("see what else has that address and port, and that every edge has the newest routes")
	case t.edgeDrops["no_ticket"] > 0:
		return unknown("an edge turned away a probe that had no ticket, as it should").
			note("a stranger's traffic is counted in the same way, and only a ticket can test the way to the game").fix(fixNoTicket)
	case len(others) > 0:
		return unknown("the port is silent without a ticket, and meanwhile the edges dropped %s", formatDrops(others)).fix(fixNoTicket)
	case t.complete:
		return unseen
	}
	return unknown("the port is silent without a ticket, and no edge can say whether the probe arrived").fix(fixNoTicket)
}

// unseenAtLock is the detail for a probe that no edge's counters show.
func (p probeResult) unseenAtLock() string {
	what := "its hello"
	if p.lock != nil && p.lock.ticket == nil {
		what = "a probe without a ticket"
	}
	return fmt.Sprintf("no edge saw %s, or it would have counted that", what)
}
