package udp

import (
	"iter"
	"net/netip"

	"gameserver.relay/relay/internal/forward/meter"
)

// Players describes the sessions for an operator. The listener may change between steps.
func (l *Listener) Players() iter.Seq[meter.Player] {
	return func(yield func(meter.Player) bool) {
		for _, s := range l.sessions {
			if !yield(s.player()) {
				return
			}
		}
	}
}

// Players is for a sidecar, where a session's flow is an edge's.
func (l *Sidecar) Players() iter.Seq[meter.Player] {
	return func(yield func(meter.Player) bool) {
		for _, g := range l.guests {
			p := g.player()
			if p.Address, p.Source = g.last.Player, g.last.Player; !yield(p) {
				return
			}
		}
	}
}

func (s *session) player() meter.Player {
	s.catchUp()
	flow := s.offloaded()
	return meter.Player{
		Address:   s.flow.player.addrPort(),
		Source:    netip.AddrPortFrom(netip.Addr{}, s.upstream.port),
		Backend:   s.game(),
		Answered:  s.answered(),
		Offloaded: flow != nil && flow.Forwarding(),
		Idle:      max(s.listener.worker.loop.Now()-s.playerHeard, 0),
	}
}
