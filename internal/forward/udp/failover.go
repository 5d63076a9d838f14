package udp

import (
	"net/netip"
	"slices"
	"time"

	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/mmsg"
)

const (
	// firstProbeDelay is longer than the gaps in a client's opening burst, and
	// shorter than its wait before it tries again.
	firstProbeDelay = 200 * time.Millisecond

	// failoverDelay is how long a backend has to answer before another is tried.
	failoverDelay = time.Second

	// restartSilence is how long a backend that gets one PROXY header may be
	// silent before it is suspected of having forgotten the player.
	restartSilence = 2 * time.Second

	// minUnanswered datagrams show that a player is waiting for an answer. Fewer may need none.
	minUnanswered = 3

	// maxProbeSize holds any handshake, and bounds what a flood makes the relay keep.
	maxProbeSize = 1500

	// maxTried bounds the backends that one datagram can be copied to.
	maxTried = 8
)

// failover is the state of a session whose backend is silent.
//
// Silence proves little, since a backend may be slow or have nothing to say. So
// the session stays as it is, and now and then a copy of the player's datagram
// goes out on a probe, from a new source port. It goes to another backend, or to
// the same one with a PROXY header. The session moves only if the probe is answered
// first, as in Happy Eyeballs (RFC 8305), or if ICMP says that nothing listens on its backend's port.
type failover struct {
	last        []byte // the player's last datagram, or nil
	lastOptions mmsg.IPOptions
	pending     bool // no probe has carried it yet

	since        time.Duration // the player's first datagram in this silence
	sent         int           // datagrams since then
	due, backoff time.Duration // of the next copy
	tried        []netip.AddrPort
	refused      bool   // ICMP has said that some backend is unreachable
	probe        *probe // may be nil
}

// failover returns the session's failover state, or nil.
func (s *Session) failover() *failover {
	if s.ext == nil {
		return nil
	}
	return s.ext.failover
}

// silenceLimit is how long the backend may be silent before failover starts. It is 0
// if failover would have nothing to try. A server that has answered isn't tried
// at its other addresses, since a second source could disturb the match.
func (s *Session) silenceLimit() time.Duration {
	r, timeout := &s.listener.Gate.Route, s.listener.worker.options.UnansweredTimeout
	switch {
	case s.leg.headerOnce:
		return min(restartSilence, timeout)
	case s.hasOtherBackend() && (r.Policy.Balance != 0 || s.state != Established):
		return timeout
	}
	return 0
}

// hasOtherBackend reports whether the route has a backend to fail over to, also from one that is draining.
func (s *Session) hasOtherBackend() bool {
	r := &s.listener.Gate.Route
	return len(r.Backends) > 1 || len(r.Backends) == 1 && slices.Contains(r.Draining, s.leg.backend())
}

// startFailover returns the session's failover state, which it creates if there is none.
func (s *Session) startFailover() *failover {
	if s.failover() == nil {
		s.extend().failover = &failover{backoff: firstProbeDelay, tried: []netip.AddrPort{s.leg.backend()}}
	}
	return s.ext.failover
}

// stopFailover is for when the backend has answered.
func (s *Session) stopFailover() {
	if s.failover() != nil {
		s.closeProbe()
		s.ext.failover = nil
		s.schedule()
	}
}

// keepForProbe takes note of a datagram from the player.
func (s *Session) keepForProbe(d *mmsg.Datagram) {
	f := s.ext.failover
	if f.sent++; f.since == 0 {
		f.since, f.due = s.lastFromPlayer, s.lastFromPlayer+f.backoff
	} else if f.sent == minUnanswered && s.state == Established {
		f.due = max(f.due, s.lastFromPlayer+firstProbeDelay) // this may be the first that needs an answer
	}
	if d.Len() <= maxProbeSize {
		f.last, f.lastOptions, f.pending = append(f.last[:0], d.Payload()...), d.IPOptions, true
		s.schedule()
	}
}

// nextCheck is when checkBackend has something to do, if ever.
func (s *Session) nextCheck(now time.Duration) (time.Duration, bool) {
	if f := s.failover(); f != nil {
		return f.due, f.pending && s.needsProbe(f)
	}
	// Checking twice within the limit keeps the balancer's view of a live backend fresh.
	limit := s.silenceLimit()
	return min(s.lastSeen(meter.ToPlayer)+limit, now+limit/2), limit > 0
}

// needsProbe reports whether there is enough reason for one. A backend may reject a datagram from
// the middle of a match, and that would pass for an answer. So an established session needs more.
func (s *Session) needsProbe(f *failover) bool {
	if s.state != Established {
		return s.lastFromPlayer >= f.due // the source may be forged, so it must have sent twice
	}
	mayBeForgotten := s.leg.headerOnce && f.since-s.lastFromBackend >= s.listener.worker.options.UnansweredTimeout
	return f.refused || f.sent >= minUnanswered || mayBeForgotten
}

// checkBackend starts failover, or sends a probe, if it is time.
func (s *Session) checkBackend(now time.Duration) {
	if s.balanced && s.state == Established {
		s.listener.Gate.RouteState.Balancer.ReportReply(s.leg.backend(), s.lastSeen(meter.ToPlayer))
	}
	switch due, ok := s.nextCheck(now); {
	case !ok || due > now:
	case s.failover() == nil:
		s.startFailover()
	default:
		s.sendProbe(now)
	}
}

func (s *Session) sendProbe(now time.Duration) {
	f, gate, established := s.ext.failover, s.listener.Gate, s.state == Established
	f.pending, f.due = false, now+firstProbeDelay
	if !established && gate.Flooded() {
		return
	}
	backend, ok := s.leg.backend(), s.leg.headerOnce
	if s.mayChangeBackend(now) {
		if other, found := s.nextBackend(now, true); found {
			backend, ok = other, true
		}
	}
	if !ok {
		f.pending = established && now-f.since < failoverDelay
		return
	}
	// Backends that only collect never answer, and so get ever fewer copies.
	if f.backoff *= 2; f.refused || established || gate.RouteState.Balancer.EverAnswered() {
		f.backoff = min(f.backoff, s.listener.worker.options.UnansweredTimeout)
	}
	f.due = now + f.backoff

	// A source port that may have had its header can't be given another.
	if f.probe == nil || f.probe.backend() != backend || f.probe.headerOnce {
		s.openProbe(backend)
	}
	if f.probe != nil {
		s.sendOnProbe()
		if backend != s.leg.backend() && gate.RouteState.Balancer.Ejected(s.leg.backend(), now) && s.balanced {
			s.moveToProbe() // other sessions have shown that there is nothing to wait for
		}
	}
}

// mayChangeBackend reports whether the player has waited long enough for another backend to be tried.
func (s *Session) mayChangeBackend(now time.Duration) bool {
	f, established := s.ext.failover, s.state == Established
	switch waited := now - f.since; {
	case f.refused:
		return true
	case waited < failoverDelay || established && !s.balanced:
		return false
	case s.backendSilent(now):
		return true
	default: // it ignores only this player
		return s.balanced && !established && waited >= s.listener.worker.options.UnansweredTimeout
	}
}

// backendSilent reports whether the backend has lately answered nobody at all.
func (s *Session) backendSilent(now time.Duration) bool {
	return !s.listener.Gate.RouteState.Balancer.RepliedSince(s.leg.backend(), now-s.listener.worker.options.UnansweredTimeout)
}

// reportSuccess tells the balancer that the session's backend works.
func (s *Session) reportSuccess() {
	b := &s.listener.Gate.RouteState.Balancer
	b.ReportSuccess(s.leg.backend())
	b.ReportReply(s.leg.backend(), s.lastFromBackend)
}

// nextBackend returns one that hasn't been tried. With startOver, it begins again once all have.
func (s *Session) nextBackend(now time.Duration, startOver bool) (netip.AddrPort, bool) {
	backend, ok := s.untriedBackend(now)
	if f := s.ext.failover; !ok && startOver {
		f.tried = append(f.tried[:0], s.leg.backend())
		return s.untriedBackend(now)
	}
	return backend, ok
}

func (s *Session) untriedBackend(now time.Duration) (netip.AddrPort, bool) {
	f, gate := s.ext.failover, s.listener.Gate
	if len(f.tried) >= maxTried {
		return netip.AddrPort{}, false
	}
	backend, ok := gate.RouteState.Balancer.Select(&gate.Route, s.player().Addr(), f.tried, now)
	if ok {
		f.tried = append(f.tried, backend)
	}
	return backend, ok
}
