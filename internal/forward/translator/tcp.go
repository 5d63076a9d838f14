package translator

import (
	"net/netip"
	"slices"
	"time"

	"gameserver.relay/relay/internal/forward/nat"
	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/wire/encap"
	"gameserver.relay/relay/internal/wire/packet"
)

const (
	// unusedTimeout is how long entries wait for their connection's SYN, and its first retransmission.
	unusedTimeout = 2 * time.Second
	// linger keeps an ended connection's entries for its last retransmissions.
	linger = 30 * time.Second
	// connectionCheck is how soon the end of a connection is noticed.
	connectionCheck = 5 * time.Second

	// maxInFlight is twice what Linux lets a sender have unacknowledged by default.
	maxInFlight = 8 << 20
)

// MapTCP makes the entries for a connection that an edge is about to open, and reports whether it could.
func (t *Translator) MapTCP(m *encap.Message, pod netip.Addr) bool {
	key := flowKey{route.TCP, m.Player, m.GamePort}
	onPort, ofPlayer := t.byTuple[t.fromEdge(route.TCP, m.Edge, pod)], t.flows[key]
	switch {
	case onPort != nil && onPort == ofPlayer && onPort.request == m.ID:
		return true // the answer was lost
	case onPort.isOpen() || ofPlayer.isOpen():
		return false // anyone can forge a SYN, so it ends no connection
	case ofPlayer != nil:
		ofPlayer.remove()
	}
	return t.open(key, pod, m.Edge, func(f *flow) { f.resumable, f.lifetime, f.request = m.Resumable, m.Lifetime, m.ID }) != nil
}

// Resume has a connection's replies go to another edge. The edge must have seen a segment that fits
// the connection, which one who forges the player's address can't make, and which an edge that the player has left no longer has.
func (t *Translator) Resume(m *encap.Message, pod netip.Addr) encap.Result {
	f := t.flows[flowKey{route.TCP, m.Player, m.GamePort}]
	switch onPort := t.byTuple[t.fromEdge(route.TCP, m.Edge, pod)]; {
	case !f.isOpen() || !f.resumable || f.game.Addr() != pod:
		return encap.NoConnection
	case m.Edge == f.edge:
		return encap.Done
	case onPort != f && onPort.isOpen():
		return encap.Refused // the edge takes its next port for the player's next segment
	}
	fromPlayer, toPlayer := f.read()
	fits := m.Ack-fromPlayer.Ack <= maxInFlight && m.Seq-toPlayer.Ack+maxInFlight <= 2*maxInFlight
	if slices.Contains(f.former, m.Edge) { // its segments have been getting through, so it may be far ahead
		fits = int32(m.Ack-fromPlayer.Ack) >= 0
	}
	if !fits || f.moveTo(m.Edge) != nil {
		return encap.Refused
	}
	f.lastHeard = t.loop.Now()
	return encap.Done
}

// isOpen is false of a nil flow.
func (f *flow) isOpen() bool {
	if f == nil {
		return false
	}
	fromPlayer, toPlayer := f.read()
	return fromPlayer.Flags&packet.SYN != 0 && !ended(&fromPlayer, &toPlayer)
}

func ended(fromPlayer, toPlayer *nat.State) bool {
	return (fromPlayer.Flags|toPlayer.Flags)&packet.RST != 0 || fromPlayer.Flags&toPlayer.Flags&packet.FIN != 0
}

func (f *flow) connectionTimeout(fromPlayer, toPlayer *nat.State) time.Duration {
	switch f.setEnded(ended(fromPlayer, toPlayer)); {
	case fromPlayer.Flags&packet.SYN == 0:
		return unusedTimeout
	case f.ended || !acknowledged(fromPlayer, toPlayer):
		return linger
	}
	return f.lifetime
}

// acknowledged reports whether the handshake has ended, which that of a forged source never does.
func acknowledged(fromPlayer, toPlayer *nat.State) bool {
	return toPlayer.Flags&packet.SYN != 0 && fromPlayer.Ack != 0
}

// resetGame ends the game's side of a connection whose edge has gone for good, as a sidecar's keepalive would.
func (f *flow) resetGame() {
	if f.protocol == route.TCP && f.isOpen() {
		_, toPlayer := f.read()
		_ = f.translator.raw.SendSegment(packet.Segment{IP: f.fromGame().Reverse().IP(), Seq: toPlayer.Ack, Flags: packet.RST}) // the game's own timeouts remain
	}
}
