package udp

import (
	"cmp"
	"net/netip"
	"time"

	"gameserver.relay/relay/internal/forward/loop"
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/route"
)

// withdrawnTimeout is how long a backend that its route no longer lists may
// stay silent. A match on a host name's old address plays on, and
// a player who keeps calling a dead address moves to the new one.
const withdrawnTimeout = 5 * time.Second

// witnesses is the number of sessions that are asked before a backend is blamed.
const witnesses = 1024

// session is one player's conversation with one backend.
type session struct {
	listener *Listener
	upstream *upstream
	flow     flow
	backend  endpoint // where datagrams go: the game, or its sidecar
	care     *care    // nil if they need none

	// A packet only stamps one of these. The timer catches up when it fires.
	playerHeard time.Duration
	serverHeard time.Duration
	timer       loop.Timer
	gamePort    uint16
	withdrawn   bool
	balanced    bool // the balancer counts it
}

// add makes a session of a flow that has been admitted. It starts as a stranger.
func (l *Listener) add(f flow, u *upstream, backend endpoint, gamePort uint16) *session {
	now := l.worker.loop.Now()
	s := &session{listener: l, upstream: u, flow: f, backend: backend, gamePort: gamePort, playerHeard: now, serverHeard: now}
	l.sessions[f], u.sessions[backend] = s, s
	s.startCare()
	l.gate.Opened()
	s.schedule()
	return s
}

// public is the address that the player dialled.
func (s *session) public() netip.AddrPort {
	return netip.AddrPortFrom(s.flow.local.addr(), s.listener.gate.Route.Port)
}

func (s *session) game() netip.AddrPort { return netip.AddrPortFrom(s.backend.ip.addr(), s.gamePort) }

// deadline is when the session ends if nothing more is heard.
func (s *session) deadline() time.Duration {
	w := s.listener.worker
	timeout := cmp.Or(s.listener.gate.Route.IdleTimeout, w.IdleTimeout)
	if !s.answered() {
		timeout = min(timeout, w.UnansweredTimeout)
	}
	idle := max(s.playerHeard, s.serverHeard) + timeout
	if s.withdrawn {
		return min(idle, s.serverHeard+withdrawnTimeout)
	}
	return idle
}

func (s *session) schedule() { s.listener.worker.loop.Schedule(&s.timer, s.deadline(), s) }

// follow brings the session in line with its route, after a change that it outlives.
func (s *session) follow(r *route.Route) {
	if r.Policy.PacketRate.Limited() {
		s.leaveKernel()
		s.care = cmp.Or(s.care, &care{})
	}
	withdrawn := !r.Lists(s.game())
	if withdrawn && !s.withdrawn {
		s.serverHeard = s.listener.worker.loop.Now() // its silence counts from now
	}
	s.withdrawn = withdrawn
	s.schedule()
}

// Expire ends the session, unless it has been used since its timer was set.
func (s *session) Expire(now time.Duration) {
	s.catchUp()
	switch {
	case s.jilted():
		if !s.listener.hears(s.backend, now) { // or else it only ignores this player
			s.listener.gate.Failed(s.game(), now)
		}
		s.end() // so the player's next datagram gets another backend
	case s.deadline() > now:
		s.schedule()
	default:
		s.end()
	}
}

// jilted reports whether a player keeps calling a backend that doesn't answer, where others do.
func (s *session) jilted() bool {
	return s.balanced && !s.answered() && s.playerHeard > s.serverHeard+firstRepeat && s.listener.gate.Server.Balancer.Answers()
}

// hears reports whether a backend has lately answered one of a sample of the sessions.
func (l *Listener) hears(backend endpoint, now time.Duration) bool {
	left := witnesses
	for _, s := range l.sessions {
		if s.backend == backend && s.answered() {
			if s.catchUp(); now-s.serverHeard < l.worker.UnansweredTimeout {
				return true
			}
		}
		if left--; left == 0 {
			break
		}
	}
	return false
}

func (s *session) evict(reason meter.Reason) {
	s.listener.worker.Counters.Evicted[reason]++
	s.end()
}

func (s *session) end() {
	l := s.listener
	s.leaveKernel()
	l.worker.loop.Cancel(&s.timer)
	delete(l.sessions, s.flow)
	delete(s.upstream.sessions, s.backend)
	s.upstream.keeper.release(s)
	l.gate.Ended(s.flow.player.ip.addr(), s.answered())
	if !s.answered() {
		l.removeStranger(s)
	}
	if s.balanced {
		l.gate.Server.Balancer.Leave(s.game())
	}
	s.forget()
}
