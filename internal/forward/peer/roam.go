package peer

import (
	"crypto/sha256"
	"slices"

	"gameserver.relay/relay/internal/forward/mmsg"
	"gameserver.relay/relay/internal/forward/peer/directory"
	"gameserver.relay/relay/internal/forward/udp"
	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/wire/peerproto"
)

// A session that has a ticket is claimed twice: by its flow, as any is, and by its holder.
// The second claim is how an edge finds the session when the player turns up at a new address.

// holderFlow stands for a holder in the directory. It has port 0, which no player's flow has.
func holderFlow(l *udp.Listener, h route.Holder) peerproto.Flow {
	r := &l.Gate.Route
	sum := sha256.Sum256(slices.Concat([]byte{h.Channel, byte(len(h.Player))}, []byte(h.Player), []byte(r.Name)))
	return peerproto.Flow{Player: [16]byte(sum[:]), Port: r.Port}
}

// claimsOf returns what a session is claimed as, with its flow first.
func claimsOf(s *udp.Session) []peerproto.Flow {
	if t := s.Ticket(); t != nil {
		return []peerproto.Flow{sessionFlow(s), holderFlow(s.Listener(), t.Holder)}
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
	if t := w.tunnels[key]; t != nil {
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
	t := w.connect(key, l, c, false)
	t.flow = flow
	t.send(d)
	return true
}
