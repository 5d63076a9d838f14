package translator

import (
	"net/netip"
	"slices"
	"time"

	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/mmsg"
	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/wire/encap"
)

// Deliver gives the game a datagram whose header has been verified and taken off, and makes its flow if
// that is new. If the flow can't be translated, it returns false, and the datagram is still the caller's.
func (t *Translator) Deliver(h *encap.Header, edge netip.AddrPort, d *mmsg.Datagram, counts meter.Recorder) bool {
	key := flowKey{route.UDP, h.Player, h.Game.Port()}
	f := t.flowAt(key, h.Game.Addr())
	if f == nil {
		if f = t.open(key, h.Game.Addr(), edge, func(*flow) {}); f == nil {
			return false
		}
	}
	if h.Sender != f.newest.Sender || !f.newest.After(h) { // a late datagram doesn't say where the edge is
		if f.newest = *h; edge != f.edge && !f.move(edge) {
			return false
		}
	}
	f.deliver(d, counts)
	return true
}

// DeliverDirect is for a datagram with no valid header. It returns false unless that has come from an edge
// that may leave the header out. The program passes those on that look as if they had one, or whose edge is a former one.
func (t *Translator) DeliverDirect(from mmsg.Flow, d *mmsg.Datagram, counts meter.Recorder) bool {
	edge := from.Remote.AddrPort()
	f := t.byTuple[t.fromEdge(route.UDP, edge, from.Local.Addr())]
	if f == nil || !f.isDirect(edge) || edge != f.edge && !f.move(edge) {
		return false
	}
	f.deliver(d, counts)
	return true
}

// Forget removes whatever flow has had an edge's address and port, now that a verified datagram shows them to be another's.
func (t *Translator) Forget(from mmsg.Flow) {
	t.evictFrom(t.fromEdge(route.UDP, from.Remote.AddrPort(), from.Local.Addr()), nil)
}

// EndUDP removes the UDP flows that a function picks.
func (t *Translator) EndUDP(picked func(player, edge netip.AddrPort, gamePort uint16, lastHeard time.Duration) bool) {
	for _, f := range t.flows {
		if f.protocol != route.UDP || !picked(f.player, f.edge, f.gamePort, f.lastHeard) {
			continue
		}
		if fromPlayer, _ := f.read(); picked(f.player, f.edge, f.gamePort, fromPlayer.LastSeen) {
			f.remove()
		}
	}
}

// flowAt returns a flow, unless its player now comes to the Pod's other address.
func (t *Translator) flowAt(key flowKey, pod netip.Addr) *flow {
	f := t.flows[key]
	if f != nil && f.game.Addr() != pod {
		f.remove()
		return nil
	}
	return f
}

// move is moveTo, and removes a flow that can't move.
func (f *flow) move(edge netip.AddrPort) bool {
	err := f.moveTo(edge)
	if err != nil {
		f.translator.NoteRefusal(err)
		f.remove()
	}
	return err == nil
}

// deliver has put the datagram in the game's socket when it returns, so a later one can't overtake it.
func (f *flow) deliver(d *mmsg.Datagram, counts meter.Recorder) {
	t, ip := f.translator, f.fromGame().Reverse().IP()
	ip.TOS, f.lastHeard = d.TOS, t.loop.Now()
	if err := t.raw.SendDatagram(ip, d.Payload()); err != nil {
		counts.Dropped(meter.ReasonFor(err), 1)
	} else {
		counts.Forwarded(meter.ToServer, 1, uint64(d.Len()))
	}
}

// MapUDP lets an edge leave the header out, and returns the tag of the last one that was delivered.
func (t *Translator) MapUDP(m *encap.Message, pod netip.Addr) (lastTag uint64, ok bool) {
	key := flowKey{route.UDP, m.Player, m.GamePort}
	configure := func(f *flow) {
		f.direct, f.lifetime, f.lastHeard = append(without(f.direct, m.Edge), m.Edge), m.Lifetime, t.loop.Now()
	}
	switch f := t.flowAt(key, pod); {
	case f == nil:
		return 0, t.open(key, pod, m.Edge, configure) != nil
	case f.isDirect(m.Edge) && slices.Contains(f.former, m.Edge): // it moves back if a datagram comes that way
		return 0, true
	default:
		configure(f)
		t.loop.Schedule(&f.timer, t.loop.Now()+f.lifetime, f)
		return f.newest.Tag(), f.move(m.Edge)
	}
}
