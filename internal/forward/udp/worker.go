// Package udp forwards datagrams.
//
// A Listener faces the players, and a pool of upstream sockets faces the
// servers. A session ties one player's flow to one upstream socket and backend.
// Each round reads every ready socket into a batch, looks each datagram's
// session up, and sends the batch grouped by socket.
package udp

import (
	"time"

	"gameserver.relay/relay/internal/forward/loop"
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/offload"
	"gameserver.relay/relay/internal/forward/sock"
)

// Worker is the UDP state of one loop. It and its listeners belong to that loop.
type Worker struct {
	Counters meter.Counters

	loop        *loop.Loop
	batch       *batch
	idleTimeout time.Duration
	pool4       *pool
	pool6       *pool

	offload  *offload.Engine // may be nil
	receipts []receipt
}

// NewWorker attaches UDP forwarding to a loop that is not yet running. With no
// engine, every session stays in userspace.
func NewWorker(l *loop.Loop, ports *SourcePorts, idleTimeout time.Duration, engine *offload.Engine) (*Worker, error) {
	w := &Worker{loop: l, idleTimeout: idleTimeout, offload: engine}
	var err error
	if w.batch, err = newBatch(&w.Counters); err != nil {
		return nil, err
	}
	w.pool4, w.pool6 = newPools(w, ports)
	l.OnBatchEnd(func() {
		w.batch.flush()
		w.redeem()
	})
	return w, nil
}

// Close frees the worker's buffers, after its loop has stopped.
func (w *Worker) Close() { w.batch.close() }

func (w *Worker) poolFor(backend *endpoint) *pool {
	if backend.ip.is4() {
		return w.pool4
	}
	return w.pool6
}

func (w *Worker) watch(s *socket, h loop.Handler) error {
	if w.offload != nil {
		if err := sock.Set(s.fd, offloadOptions(s.family)...); err != nil {
			return err
		}
	}
	return w.loop.WatchBatched(s.fd, watched, h)
}

// read is batch.read, and sees that a socket with more to give gets another turn.
func (w *Worker) read(s *socket) []datagram {
	got, drained := w.batch.read(s)
	if !drained {
		w.loop.Rewatch(s.fd, watched)
	}
	return got
}

func (w *Worker) closeSocket(s *socket) {
	s.countOverflow(&w.Counters)
	w.loop.Close(s.fd)
}
