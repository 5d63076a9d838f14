package tcp

import (
	"container/list"
	"errors"
	"io"
	"time"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/loop"
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/proxyproto"
)

const (
	// maxArrivals wait on one socket. Beyond it the oldest goes, since a real one waits a moment.
	maxArrivals = 1024

	// headerTimeout allows for a few retransmissions.
	headerTimeout = 5 * time.Second
)

// reader finds a header in a connection's first bytes, corrects c by it, and
// returns its size. The error is io.ErrUnexpectedEOF if it needs more of them.
type reader func(c *caller, b []byte) (size int, err error)

// arrival is a connection that has yet to say who its player is. Its bytes stay
// in the socket until they are known to be the header's.
type arrival struct {
	caller
	listener *Listener
	read     reader // nil once it has
	left     int    // of the header, to discard
	place    *list.Element
	timer    loop.Timer
}

func readProxyHeader(c *caller, b []byte) (int, error) {
	h, size, err := proxyproto.Parse(b)
	if h.Source.IsValid() {
		c.player, c.dialled = h.Source, h.Destination
	}
	return size, err
}

func (l *Listener) await(c caller, read reader) {
	if l.arrivals.Len() == maxArrivals {
		l.arrivals.Front().Value.(*arrival).refuse(meter.BadHeader)
	}
	w, a := l.worker, &arrival{caller: c, listener: l, read: read}
	a.place = l.arrivals.PushBack(a)
	w.loop.Schedule(&a.timer, w.loop.Now()+headerTimeout, a)
	if err := w.loop.Watch(c.fd, unix.EPOLLIN|unix.EPOLLRDHUP|unix.EPOLLET, a); err != nil {
		a.refuse(meter.ReasonFor(err))
	}
}

// Ready takes as much of the header as has come.
func (a *arrival) Ready(events uint32) {
	w := a.listener.worker
	if a.read != nil {
		n, errno := recv(a.fd, w.scratch[:proxyproto.Peek], unix.MSG_PEEK)
		if n == 0 && errno != unix.EAGAIN { // it has left without a word, as health checks do
			a.leave()
			w.loop.Close(a.fd)
			return
		}
		size, err := a.read(&a.caller, w.scratch[:n])
		if err == nil {
			a.read, a.left = nil, size
		} else if !errors.Is(err, io.ErrUnexpectedEOF) {
			a.refuse(meter.HeaderReason(err))
			return
		}
	}
	for n := -1; a.left > 0 && n != 0; a.left -= n {
		n, _ = recv(a.fd, w.scratch[:min(a.left, len(w.scratch))], unix.MSG_TRUNC)
	}
	switch {
	case a.read == nil && a.left == 0:
		a.leave()
		a.listener.open(a.caller)
	case events&(unix.EPOLLRDHUP|unix.EPOLLHUP) != 0:
		a.refuse(meter.BadHeader)
	}
}

// Expire turns away a caller that is too slow.
func (a *arrival) Expire(time.Duration) { a.refuse(meter.BadHeader) }

func (a *arrival) refuse(reason meter.Reason) {
	a.leave()
	a.listener.worker.refuse(a.fd, reason)
}

func (a *arrival) leave() {
	a.listener.arrivals.Remove(a.place)
	a.listener.worker.loop.Cancel(&a.timer)
}
