package peer

import (
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/mmsg"
	"gameserver.relay/relay/internal/forward/udp"
	"gameserver.relay/relay/internal/wire/peerproto"
)

// channel is the datagrams of one link between one of this edge's sockets and one of
// the peer's, on the same lane. It belongs to the worker that has that socket.
type channel struct {
	worker *worker
	link   *link
	remote uint16 // the peer's socket

	sent    uint64
	replays peerproto.ReplayFilter
	tail    []byte // of the datagram whose counter is tailOf
	tailOf  uint64
}

// channel returns the worker's channel to one of a peer's sockets.
func (w *worker) channel(l *link, remote uint16) *channel {
	c := l.channels[w.index][remote]
	if c == nil {
		if l.channels[w.index] == nil {
			l.channels[w.index] = map[uint16]*channel{}
		}
		c = &channel{worker: w, link: l, remote: remote}
		l.channels[w.index][remote] = c
	}
	return c
}

// channelFor returns the channel that takes a flow to one of a peer's workers.
func (w *worker) channelFor(flow *peerproto.Flow, l *link, worker uint16) *channel {
	return w.channel(l, worker*peerproto.Lanes+uint16(flow.Hash(0)%peerproto.Lanes))
}

func (c *channel) remoteWorker() uint16 { return c.remote / peerproto.Lanes }

func (c *channel) seal(datagram []byte) {
	c.sent++
	local := c.worker.index*peerproto.Lanes + c.remote%peerproto.Lanes
	c.link.send.Seal(datagram, peerproto.Header{Link: c.link.peer.Link, To: c.remote, From: local, Counter: c.sent})
}

// send queues a player's or a server's datagram for the peer. Only a server's has a session here.
func (c *channel) send(m peerproto.Message, d *mmsg.Datagram, of *udp.Session) {
	w := c.worker
	if len(w.sockets) == 0 || !c.link.up() {
		w.dropped(meter.NoPeer)
		return
	}
	if m.HasTail = d.Len() > peerproto.MaxPayload; m.HasTail {
		rest := d.Len() - peerproto.TailSize
		c.sendNow(peerproto.Tail, d.Payload()[rest:])
		d.SetLen(rest)
	}
	// The tunnel itself is fragmented as needed, so that a session's path MTU doesn't change when it moves.
	m.Fragmentation, d.Fragmentation = uint8(d.Fragmentation), mmsg.MayFragment
	d.Prepend(m.Append(w.scratch[:peerproto.HeaderSize]))
	d.SetLen(d.Len() + peerproto.TagSize)
	c.seal(d.Payload())
	w.sent++
	w.sockets[0].Queue(d, &c.link.to, of) // the lanes are for receiving, and one socket needs only one system call
}

// sendNow sends a short payload that isn't in a batch, and reports whether the worker has a socket.
func (c *channel) sendNow(kind peerproto.Kind, payload []byte) bool {
	w := c.worker
	if len(w.sockets) == 0 {
		return false
	}
	datagram := append((&peerproto.Message{Kind: kind}).Append(w.scratch[:peerproto.HeaderSize]), payload...)
	datagram = datagram[:len(datagram)+peerproto.TagSize]
	c.seal(datagram)
	w.sockets[0].Send(datagram, &c.link.to)
	return true
}

// open decrypts a datagram, reads its message into m, and leaves it with the payload that was sent.
// It returns the channel, or nil if the datagram is forged, replayed or incomplete.
func (w *worker) open(d *mmsg.Datagram, m *peerproto.Message) *channel {
	h, ok := peerproto.ParseHeader(d.Payload())
	l := w.mesh.links.all()[h.Link]
	if !ok || l == nil || h.To/peerproto.Lanes != w.index {
		return nil
	}
	body, ok := l.receive.Open(d.Payload())
	if !ok {
		return nil
	}
	c := w.channel(l, h.From)
	parsed, size := peerproto.ParseMessage(body)
	if *m = parsed; size == 0 || !c.replays.Accept(h.Counter) {
		return nil
	}
	d.SetPayload(body[size:])
	d.SetFragmentation(mmsg.Fragmentation(m.Fragmentation))
	switch {
	case m.Kind == peerproto.Tail:
		c.tail, c.tailOf = append(c.tail[:0], d.Payload()[:min(d.Len(), peerproto.TailSize)]...), h.Counter+1
	case m.HasTail && c.tailOf != h.Counter:
		return nil
	case m.HasTail:
		d.Append(c.tail)
	}
	return c
}
