package kerneltcp

import (
	"cmp"
	"iter"

	"gameserver.relay/relay/internal/forward/loop"
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/nat"
)

// Sessions describes the connections for an operator. The listener may change between steps.
func (l *Listener) Sessions(picks meter.Picker) iter.Seq[meter.Session] {
	return func(yield func(meter.Session) bool) {
		for c := range l.conns {
			current := func() meter.Session { c.read(); return c.describe() }
			if c.state != ended && !c.recorded && !yield(picks.Describe(c.fromPlayer.Source, current)) {
				return
			}
		}
	}
}

func (c *conn) describe() meter.Session {
	s := meter.Session{
		ID: c, Address: c.fromPlayer.Source, Source: c.toServer.Source, Backend: c.backend,
		Answered: c.state == established || c.closedBy != meter.Ongoing, Offloaded: true, Direct: c.agent != nil,
		Opened: loop.Time(c.opened), Bytes: c.bytes, PlayerLeg: legOf(&c.player, &c.server), ServerLeg: legOf(&c.server, &c.player),
	}
	if s.Direct {
		s.Source = s.Address
	}
	return s
}

// legOf has what each side has sent. The other side retransmits for losses on both legs, so those that filled its own gaps are left out.
func legOf(end, other *nat.State) meter.Leg {
	return meter.Leg{
		RTT: end.RTT, Segments: other.Segments, Received: end.Segments,
		Retransmissions: other.Repeats - min(other.Gaps, other.Repeats), OutOfOrder: end.Gaps,
	}
}

// record gives the session log the connection's last record, unless it has that. No byte is counted after it.
func (c *conn) record(why meter.End) {
	if log := c.listener.worker.options.SessionLog; log != nil && !c.recorded && c.state != asking {
		log.Record(&c.listener.gate.Route, c.describe(), cmp.Or(c.closedBy, why))
	}
	c.recorded = true
}
