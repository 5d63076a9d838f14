package udp

import (
	"cmp"
	"time"

	"gameserver.relay/relay/internal/forward/loop"
	"gameserver.relay/relay/internal/forward/meter"
)

// withdrawnTimeout is how long a backend that its route no longer lists may
// stay silent. A match on a host name's old address plays on, and
// a player who keeps calling a dead address moves to the new one.
const withdrawnTimeout = 5 * time.Second

// session is one player's conversation with one backend.
type session struct {
	listener *Listener
	upstream *upstream
	flow     flow
	backend  endpoint
	shortcut *shortcut // nil unless it may be offloaded

	// A packet only stamps one of these. The timer catches up when it fires.
	playerHeard time.Duration
	serverHeard time.Duration
	timer       loop.Timer
	withdrawn   bool
}

// open starts a session, or says why it can't.
func (l *Listener) open(f flow) (*session, meter.Reason) {
	if refusal := l.gate.Admit(); refusal != meter.None {
		return nil, refusal
	}
	r, w := &l.gate.Route, l.worker
	backend := endpointOf(r.Backends[r.BackendFor(f.player.addrPort().Addr())])
	u, err := w.poolFor(&backend).acquire(backend)
	if err != nil {
		l.gate.Cancel()
		return nil, meter.ReasonFor(err)
	}
	now := w.loop.Now()
	s := &session{listener: l, upstream: u, flow: f, backend: backend, playerHeard: now, serverHeard: now}
	s.shortcut = w.shortcutFor(&f, &backend)
	l.sessions[f], u.sessions[backend] = s, s
	l.gate.Opened()
	s.schedule()
	return s, meter.None
}

// deadline is when the session ends if nothing more is heard.
func (s *session) deadline() time.Duration {
	idleTimeout := cmp.Or(s.listener.gate.Route.IdleTimeout, s.listener.worker.idleTimeout)
	idle := max(s.playerHeard, s.serverHeard) + idleTimeout
	if s.withdrawn {
		return min(idle, s.serverHeard+withdrawnTimeout)
	}
	return idle
}

func (s *session) schedule() { s.listener.worker.loop.Schedule(&s.timer, s.deadline(), s) }

// withdraw notes whether the route has stopped listing the session's backend.
func (s *session) withdraw(withdrawn bool) {
	if withdrawn && !s.withdrawn {
		s.serverHeard = s.listener.worker.loop.Now() // its silence counts from now
	}
	s.withdrawn = withdrawn
	s.schedule()
}

// Expire ends the session, unless it has been used since its timer was set.
func (s *session) Expire(now time.Duration) {
	s.catchUp()
	if s.deadline() > now {
		s.schedule()
		return
	}
	s.end()
}

func (s *session) end() {
	if f := s.offloaded(); f != nil {
		s.catchUp()
		f.Close()
	}
	l := s.listener
	l.worker.loop.Cancel(&s.timer)
	delete(l.sessions, s.flow)
	s.upstream.pool.release(s)
	l.gate.Ended()
}
