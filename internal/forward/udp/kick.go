package udp

import (
	"iter"
	"net/netip"

	"gameserver.relay/relay/internal/forward/meter"
)

// Kick ends the sessions of the players that it picks. It has a step for each
// session, which says whether that was ended. The listener may change between steps.
func (l *Listener) Kick(picks func(player netip.AddrPort) bool, why meter.End) iter.Seq[bool] {
	return mapSessions(l, func(s *Session) bool {
		picked := picks(s.player())
		if picked {
			l.worker.Counters.CountKick(why)
			s.Close(why)
		}
		return picked
	})
}
