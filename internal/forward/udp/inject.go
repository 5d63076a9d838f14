package udp

import (
	"sync/atomic"

	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/mmsg"
)

// The kernel may give a roaming player's new flow to another worker. The session can't follow it,
// since it shares its upstream socket, so that worker passes the datagrams to the one that has the session.

// These bound what waits, in bytes. As in a socket's buffer, each datagram counts for more than its payload.
const (
	maxWorkerBacklog  = mmsg.BufferSize
	maxSessionBacklog = 256 << 10
	injectOverhead    = 1 << 10
)

// Backlog counts what has been injected and not yet received. It is safe for concurrent use.
type Backlog struct{ bytes atomic.Int64 }

// Inject has a listener that has a socket receive a copy of a datagram, and reports
// whether there is room. It is for other workers. session is the backlog of the datagram's session.
func (l *Listener) Inject(d *mmsg.Datagram, session *Backlog) bool {
	w, size := l.worker, int64(d.Len()+injectOverhead)
	if session.bytes.Load()+size > maxSessionBacklog || w.backlog.bytes.Load()+size > maxWorkerBacklog {
		return false
	}
	session.bytes.Add(size)
	w.backlog.bytes.Add(size)
	copied := d.Copy()
	w.loop.Post(func() {
		session.bytes.Add(-size)
		if w.backlog.bytes.Add(-size); l.closed || w.loop.Held() {
			w.Counters.Drops[meter.RouteClosed]++
			return
		}
		l.socket.receiver.Receive(w.batch.Add(copied))
		w.endBatch()
	})
	return true
}
