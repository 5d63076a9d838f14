package tlsterm

import (
	"crypto/tls"
	"errors"
	"iter"
	"time"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/admit"
	"gameserver.relay/relay/internal/forward/loop"
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/sock"
	"gameserver.relay/relay/internal/forward/tcp"
	"gameserver.relay/relay/internal/keypair"
)

const handshakeEvents = unix.EPOLLIN | unix.EPOLLOUT | unix.EPOLLRDHUP | unix.EPOLLET

// handshake runs crypto/tls's, which can only block, as a coroutine that yields when its socket would.
type handshake struct {
	thread   *thread
	transfer *tcp.Transfer
	fallback *keypair.Pair // in case the store no longer has any of the transfer's
	started  time.Duration
	place    *admit.Pending[*handshake]
	timer    loop.Timer

	// These are nil until the client has sent something, so a silent one costs no stack.
	conn   *conn
	resume func() (struct{}, bool)
	stop   func()
	err    error
}

// Ready goes on with the handshake until its socket blocks.
func (h *handshake) Ready(events uint32) {
	if h.conn == nil {
		if events&^unix.EPOLLOUT == 0 {
			return
		}
		h.conn = newConn(h.transfer, h.fallback, h.thread.terminator.config)
		h.resume, h.stop = iter.Pull(func(yield func(struct{}) bool) {
			h.err = h.conn.handshake(func() bool { return yield(struct{}{}) })
		})
	}
	if _, blocked := h.resume(); !blocked {
		h.finish()
	}
}

// Expire gives up on a client that is too slow.
func (h *handshake) Expire(time.Duration) { h.abandon(meter.HandshakeTimeout) }

func (h *handshake) abandon(why meter.Reason) {
	h.leaveThread()
	h.thread.reject(h.transfer, why)
}

func (h *handshake) leaveThread() {
	if h.stop != nil {
		h.stop()
	}
	h.thread.handshakes.Remove(h.place)
	h.thread.loop.Cancel(&h.timer)
	h.thread.loop.Unwatch(h.transfer.FD)
}

func (h *handshake) finish() {
	h.leaveThread()
	th, transfer, c := h.thread, h.transfer, h.conn
	switch {
	case h.err == nil:
		th.terminator.count(c.tls)
		th.toWorker(func(w *tcp.Worker) { w.Adopt(transfer, c) })
	case !c.socket.heard: // it has closed without sending anything, as health checks do
		th.toWorker(func(*tcp.Worker) { sock.Close(transfer.FD) })
	case errors.Is(h.err, errNoCertificate):
		h.fail(meter.NoCertificate)
	default:
		h.fail(meter.HandshakeFailed)
	}
}

// fail logs the error, which is how an operator learns that clients refuse a certificate.
func (h *handshake) fail(why meter.Reason) {
	if log := h.thread.terminator.failures.Next(); log != nil {
		log.Info("a TLS handshake has failed", "route", h.transfer.Key.String(), "player", h.transfer.Player, "error", brief(h.err))
	}
	h.thread.reject(h.transfer, why)
}

// brief cuts an error short, since some list all that the client has offered.
func brief(err error) string {
	const limit = 200
	text := err.Error()
	return text[:min(len(text), limit)]
}

func (t *Terminator) count(c *tls.Conn) {
	if c.ConnectionState().DidResume {
		t.resumed.Add(1)
	} else {
		t.full.Add(1)
	}
}
