package tlsterm

import (
	"sync/atomic"
	"time"

	"gameserver.relay/relay/internal/forward/admit"
	"gameserver.relay/relay/internal/forward/loop"
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/tcp"
	"gameserver.relay/relay/internal/keypair"
)

const (
	// A handshake that has taken slowHandshake can lose its place to a new one. A real one takes a round trip or two.
	slowHandshake = time.Second
	// minPosted connections may wait for a thread's attention, however low its limit is.
	minPosted = 64
)

// thread is an event loop of handshakes.
type thread struct {
	terminator *Terminator
	loop       *loop.Loop
	worker     Worker // that adopts its connections
	limit      int
	posted     atomic.Int64 // connections that it has yet to see

	handshakes admit.PendingQueue[*handshake] // belongs to the loop
}

func (th *thread) start(t *tcp.Transfer, fallback *keypair.Pair) {
	if th.handshakes.Len() >= th.limit && !th.makeRoomFor(t.Source) {
		th.reject(t, meter.HandshakeLimit)
		return
	}
	h := &handshake{thread: th, transfer: t, fallback: fallback, started: th.loop.Now()}
	h.place = th.handshakes.Add(h, t.Source)
	th.loop.Schedule(&h.timer, h.started+th.terminator.options.Timeout, h)
	if err := th.loop.Watch(t.FD, handshakeEvents, h); err != nil {
		h.abandon(meter.ReasonFor(err))
	}
}

// makeRoomFor abandons a handshake that is slow, or whose source has more than its share. Any other
// goes on, since a thread that dropped its oldest work for each newcomer would finish none in a storm.
func (th *thread) makeRoomFor(newcomer admit.Source) bool {
	victim, heavy := th.handshakes.Victim(th.limit)
	if slow := th.loop.Now()-victim.started >= slowHandshake; !slow && (!heavy || th.handshakes.Heavy(newcomer, th.limit)) {
		return false
	}
	victim.abandon(meter.HandshakeLimit)
	return true
}

func (th *thread) abandonAll() {
	for th.handshakes.Len() > 0 {
		h, _ := th.handshakes.Victim(th.limit)
		h.abandon(meter.RouteClosed)
	}
}

func (th *thread) reject(t *tcp.Transfer, why meter.Reason) {
	th.toWorker(func(w *tcp.Worker) { w.Reject(t, why) })
}

// toWorker is the last step of every handshake.
func (th *thread) toWorker(task func(*tcp.Worker)) {
	th.worker.Loop.Post(func() {
		task(th.worker.TCP)
		th.terminator.inProgress.Add(-1)
	})
}
