package kerneltcp

import (
	"iter"
	"net/netip"

	"gameserver.relay/relay/internal/forward/meter"
)

// Kick resets the connections of the players that it picks. It has a step for each
// connection, which says whether that was reset. The listener may change between steps.
func (l *Listener) Kick(picks func(player netip.AddrPort) bool, why meter.End) iter.Seq[bool] {
	return func(step func(bool) bool) {
		for c := range l.conns {
			picked := c.state != ended && picks(c.fromPlayer.Source)
			if picked {
				l.worker.Counters.CountKick(why)
				c.abort(why)
			}
			if !step(picked) {
				return
			}
		}
	}
}
