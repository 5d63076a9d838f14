package udp

import (
	"net/netip"

	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/mmsg"
	"gameserver.relay/relay/internal/route"
)

// maxInjected datagrams may wait for a worker, which is what a socket's buffer would hold.
const maxInjected = 4096

// Ticket returns nil unless a ticket has opened the session.
func (s *Session) Ticket() *Ticket {
	if s.ext == nil {
		return nil
	}
	return s.ext.ticket
}

// restoredTicket returns nil for a session that has had none.
func restoredTicket(holder route.Holder, origin netip.AddrPort) *Ticket {
	if holder.Player == "" {
		return nil
	}
	return &Ticket{Holder: holder, Origin: origin}
}

// ShownPlayer is the address that a header gives the game. It stays the same when the player roams.
func (s *Session) ShownPlayer() netip.AddrPort {
	if t := s.Ticket(); t != nil {
		return t.Origin
	}
	return s.player()
}

// Roam keeps a session open and has its replies go along a flow, which must have no other
// session, and through a peer unless via is nil. It refuses an address that the route doesn't admit.
func (s *Session) Roam(flow mmsg.Flow, via ReturnPath) meter.Reason {
	if flow != s.flow {
		if refusal := s.listener.Gate.Move(s.player(), flow.Remote.AddrPort(), s.state == Established); refusal != meter.None {
			return refusal
		}
		s.changeFlow(flow)
	}
	s.setReturnPath(via)
	s.lastFromPlayer = s.listener.Now()
	return meter.None
}

// Answer is Listener.Answer along the session's return path.
func (s *Session) Answer(d *mmsg.Datagram) {
	if via := s.returnPath(); via != nil {
		via.SendToPlayer(s, d)
	} else {
		s.listener.Answer(d, s.flow)
	}
}

// index makes the session the one that its flow's datagrams find. It is resumed unless it has just been admitted.
func (s *Session) index(resumed bool) {
	l := s.listener
	if l.sessions[s.flow] = s; s.Ticket() == nil {
		return
	}
	if p, locked := l.socket.receiver.(*lockedPort); locked {
		p.byFlow[s.flow] = s
	}
	l.worker.options.Lock.Add(s)
	if p := l.worker.peers; p != nil { // at once, since its address can't be forged
		p.Established(s, resumed)
	}
}

// unindex undoes index.
func (s *Session) unindex() {
	l := s.listener
	if delete(l.sessions, s.flow); s.Ticket() == nil {
		return
	}
	if p, locked := l.socket.receiver.(*lockedPort); locked && p.byFlow[s.flow] == s {
		delete(p.byFlow, s.flow)
	}
	l.worker.options.Lock.Remove(s)
	if p := l.worker.peers; p != nil {
		p.Ended(s)
	}
}

// Inject has a listener that has a socket receive a copy of a datagram, and reports whether there is room. It is for
// another worker, which the kernel has given the new flow of a session that has roamed. The session can't follow
// its flow, since it shares its upstream socket.
func (l *Listener) Inject(d *mmsg.Datagram) bool {
	w := l.worker
	if w.injected.Add(1) > maxInjected {
		w.injected.Add(-1)
		return false
	}
	copied := d.Copy()
	w.loop.Post(func() {
		if w.injected.Add(-1); l.closed || w.loop.Held() {
			w.Counters.Drops[meter.RouteClosed]++
			return
		}
		l.socket.receiver.Receive(w.batch.Add(copied))
		w.endBatch()
	})
	return true
}
