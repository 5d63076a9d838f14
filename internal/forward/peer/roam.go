package peer

import (
	"crypto/sha256"
	"slices"

	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/mmsg"
	"gameserver.relay/relay/internal/forward/peer/directory"
	"gameserver.relay/relay/internal/forward/udp"
	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/wire/peerproto"
)

// A session that has a ticket is claimed twice: by its flow, as any is, and by its holder.
// The second claim is how an edge finds the session when the player turns up at a new address.

// maxUnwelcomed bounds the tunnels that a holder with many addresses can open on a worker, at a few hundred bytes each.
const maxUnwelcomed = 16 * maxUnanswered

// holderFlow stands for a holder in the directory. Its player's port and its member are 0, which is what Flow.IsHolder looks for.
func holderFlow(l *udp.Listener, h route.Holder) peerproto.Flow {
	r := &l.Gate.Route
	sum := sha256.Sum256(slices.Concat([]byte{h.Channel, byte(len(h.Player))}, []byte(h.Player), []byte(r.Name)))
	return peerproto.Flow{Player: [16]byte(sum[:]), Port: r.Port}
}

// claimsOf returns what a session is claimed as. Its flow comes last, so that a peer that counts the session can also find it by its holder.
func claimsOf(s *udp.Session) []peerproto.Flow {
	if t := s.Ticket(); t != nil {
		return []peerproto.Flow{holderFlow(s.Listener(), t.Holder), sessionFlow(s)}
	}
	return []peerproto.Flow{sessionFlow(s)}
}

// Refer implements udp.Peers.
func (w *worker) Refer(l *udp.Listener, holder route.Holder, d *mmsg.Datagram) bool {
	flow := d.Flow()
	key := flowOf(l, flow.Remote.AddrPort())
	if !w.shared(&key) {
		return false
	}
	var returned []*link
	t := w.tunnels[key]
	if t != nil {
		returned = t.returned
	}
	owner, found := w.mesh.directory.Lookup(holderFlow(l, holder), func(c directory.Claim[*link]) bool {
		return c.Owner.up() && c.Owner != w.mesh.self && !slices.Contains(returned, c.Owner)
	})
	var c *channel
	if found {
		c = w.channelFor(&key, owner.Owner, owner.Worker)
	} else if c = w.delegate(&key, l, returned); c == nil {
		return false
	}
	// Until the owner has welcomed the new address, the tunnel counts as unanswered, and so soon ends.
	opening := t == nil || t.opening
	if t == nil && w.unanswered >= maxUnwelcomed {
		l.Gate.Dropped(meter.SessionRate, 1)
		return true
	}
	t = w.connect(key, l, c, opening)
	t.flow = flow
	t.send(d)
	return true
}
