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
)

// MapTCP makes the entries for a connection that an edge is about to open, and reports whether it could.
func (t *Translator) MapTCP(m *encap.Message, pod netip.Addr) bool {
	key := flowKey{route.TCP, m.Player, m.GamePort}
	onPort, ofPlayer := t.byTuple[t.fromEdge(route.TCP, m.Edge, pod)], t.flows[key]
	switch {
	case onPort != nil && onPort == ofPlayer && onPort.request == m.ID:
		return true // the answer was lost
	case !m.Resumable && (onPort.isOpen() || ofPlayer.isOpen()):
		return false // the edge's own connect would fail, or the player has two connections from one port
	case ofPlayer != nil:
		ofPlayer.remove()
	}
	return t.open(key, pod, m.Edge, func(f *flow) { f.resumable, f.lifetime, f.request = m.Resumable, m.Lifetime, m.ID }) != nil
}

// Resume has a connection's replies go to another edge, and reports whether there is such a connection.
func (t *Translator) Resume(m *encap.Message, pod netip.Addr) bool {
	f := t.flows[flowKey{route.TCP, m.Player, m.GamePort}]
	if !f.isOpen() || !f.resumable || f.game.Addr() != pod {
		return false
	}
	if m.Edge == f.edge {
		return true
	}
	if slices.Contains(f.former, m.Edge) {
		former, _ := t.table.Get(f.fromEdge(m.Edge))
		if current, _ := f.read(); former.LastSeen <= current.LastSeen {
			return true // that edge hasn't noticed that the player has left it
		}
	}
	f.lastHeard = t.loop.Now()
	return f.moveTo(m.Edge) == nil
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
