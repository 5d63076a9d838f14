package udp

import (
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/mmsg"
	"gameserver.relay/relay/internal/forward/sock"
)

// PeerSocket is a socket that faces other edges. What it sends is counted as forwarded by the edge that sends it on.
type PeerSocket struct{ socket }

// ListenForPeers gives r the datagrams of a socket that Bind opened, and takes the socket over.
func (w *Worker) ListenForPeers(shard sock.Shard, r Receiver) (*PeerSocket, error) {
	s := &PeerSocket{socket{worker: w, receiver: r, Socket: mmsg.Socket{
		FD: shard.FD, Family: shard.Family, Uncounted: true, Overflows: &meter.Recorder{Counters: &w.Counters},
	}}}
	s.IgnoreEarlierDrops() // those of Bind's filter
	return s, s.watch()
}

// Queue has a datagram of the batch sent at the end of the round. If that fails, it is a drop of the session, which may be nil.
func (s *PeerSocket) Queue(d *mmsg.Datagram, to *mmsg.Endpoint, of *Session) {
	var account meter.Account
	if of != nil {
		account.Session = &of.usage
	}
	s.worker.batch.Queue(&s.Socket, d, to, &mmsg.IP{}, account)
}

// Send sends a payload at once, after the datagrams that are queued.
func (s *PeerSocket) Send(payload []byte, to *mmsg.Endpoint) {
	s.worker.batch.SendQueued()
	s.worker.batch.SendNow(&s.Socket, payload, mmsg.IPOptions{}, to, &mmsg.IP{}, meter.Account{})
}

// Close closes the socket.
func (s *PeerSocket) Close() { s.close() }
