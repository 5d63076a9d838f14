package udp

import (
	"time"

	"gameserver.relay/relay/internal/forward/meter"
)

// unlistedTimeout is how long a backend that its route no longer lists may stay
// silent. A match on a host name's old address plays on, and a player who keeps
// sending to a dead address moves to the new one.
const unlistedTimeout = 5 * time.Second

// deadline is when the session ends if no more datagrams come.
func (s *Session) deadline() time.Duration {
	timeout := s.listener.idleTimeout()
	if s.state != Established && s.Ticket() == nil { // or its address is real, and its game may be slow to start
		timeout = s.listener.unansweredTimeout()
	}
	lastReply := s.lastSeen(meter.ToPlayer)
	idle := max(s.lastSeen(meter.ToServer), lastReply) + timeout
	if s.leg.unlisted {
		return min(idle, lastReply+unlistedTimeout)
	}
	return idle
}

func (l *Listener) unansweredTimeout() time.Duration {
	return min(l.idleTimeout(), l.worker.options.UnansweredTimeout)
}

// schedule sets the session's timer for its deadline, or for failover's next step if that is sooner.
func (s *Session) schedule() {
	l, when := s.listener.worker.loop, s.deadline()
	if check, ok := s.nextCheck(l.Now()); ok {
		when = min(when, check)
	}
	l.Schedule(&s.timer, when, s)
}

// Expire ends the session, unless it has been used since its timer was set.
func (s *Session) Expire(now time.Duration) {
	if s.deadline() <= now {
		s.Close(meter.EndIdle)
		return
	}
	s.checkBackend(now)
	s.schedule()
}
