package tcp

import (
	"errors"
	"io"
	"time"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/admit"
	"gameserver.relay/relay/internal/forward/classify"
	"gameserver.relay/relay/internal/forward/loop"
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/sock"
	"gameserver.relay/relay/internal/wire/preread"
	"gameserver.relay/relay/internal/wire/proxyproto"
)

const (
	// Each peek parses all that has come. So after eagerPeeks, a client that
	// sends a few bytes at a time gets one peek in each peekInterval.
	eagerPeeks   = 16
	peekInterval = 20 * time.Millisecond

	// prereadTimeout allows for a few retransmissions.
	prereadTimeout = 5 * time.Second

	// Pending connections may hold one in pendingShare of the process's descriptors, within these bounds for each worker.
	pendingShare           = 8
	minPending, maxPending = 4, 4096

	pendingEvents = unix.EPOLLIN | unix.EPOLLRDHUP | unix.EPOLLET
)

// A prereader updates a client from its first bytes, and returns how many of them are
// a header to discard. The error is io.ErrUnexpectedEOF if it needs more.
type prereader func(c *client, b []byte) (discard int, err error)

func readProxyHeader(c *client, b []byte) (int, error) {
	h, size, err := proxyproto.Parse(b)
	if h.Source.IsValid() && !h.Source.Addr().IsUnspecified() {
		c.player, c.destination = h.Source, h.Destination
	}
	return size, err
}

// pendingConn is a connection that has yet to say who its player is, or which route
// it wants. Its bytes stay in the socket, unless they are known to be a header.
type pendingConn struct {
	client
	acceptor   *Listener
	generation generation  // of the acceptor
	prereaders []prereader // that have yet to succeed
	discard    int         // bytes that are left of a header

	place *admit.Pending[*pendingConn] // in the worker's queue, or nil

	peeks    int
	peekDue  bool // bytes have come since the last peek
	deadline time.Duration
	timer    loop.Timer
}

// preread peeks at once, so that a client whose bytes have come never competes with silent ones.
func (l *Listener) preread(c client, prereaders []prereader) {
	w := l.worker
	p := &pendingConn{client: c, acceptor: l, generation: l.generation, prereaders: prereaders, deadline: w.loop.Now() + prereadTimeout}
	if !p.peek(false) {
		return
	}
	if l.pending[p] = struct{}{}; !p.peekDue {
		w.loop.Schedule(&p.timer, p.deadline, p)
	}
	if err := w.loop.Watch(c.fd, pendingEvents, p); err != nil {
		p.refuse(meter.ReasonFor(err))
	}
}

// Ready peeks, now or soon.
func (p *pendingConn) Ready(ready uint32) {
	if hungUp := ready&(unix.EPOLLRDHUP|unix.EPOLLHUP) != 0; p.peeks < eagerPeeks || hungUp {
		p.peek(hungUp)
	} else {
		p.peekIn(peekInterval)
	}
}

func (p *pendingConn) peekIn(delay time.Duration) {
	if l := p.acceptor.worker.loop; !p.peekDue && l.Now() < p.deadline {
		p.peekDue = true
		l.Schedule(&p.timer, min(l.Now()+delay, p.deadline), p)
	}
}

// Expire makes a peek that was put off, or refuses a client that is too slow.
func (p *pendingConn) Expire(time.Duration) {
	if !p.peekDue {
		p.refuse(meter.BadHeader)
		return
	}
	p.peekDue = false
	p.acceptor.worker.loop.Schedule(&p.timer, p.deadline, p)
	p.peek(false)
}

// peek reports whether the connection is still pending.
func (p *pendingConn) peek(hungUp bool) bool {
	if !p.revalidate() {
		return false
	}
	p.peeks++
	err := p.runPrereaders()
	switch refused, isRefusal := errors.AsType[refusal](err); {
	case err == nil:
		p.remove()
		p.listener.open(p.client)
	case errors.Is(err, io.EOF): // it has closed without sending anything, as health checks do
		p.remove()
		p.acceptor.worker.loop.Close(p.fd)
	case isRefusal:
		p.refuse(refused.reason)
	case errors.Is(err, classify.ErrNoRoute):
		p.refuse(meter.UnknownName)
	case errors.Is(err, io.ErrUnexpectedEOF) && p.layer.mayHaveMore():
		p.enqueue()
		p.peekIn(time.Millisecond)
		return true
	case !errors.Is(err, io.ErrUnexpectedEOF) || hungUp:
		p.refuse(meter.HeaderReason(err))
	default:
		p.enqueue()
		return true
	}
	return false
}

func (p *pendingConn) runPrereaders() (err error) {
	scratch := p.acceptor.worker.scratch
	for {
		for p.discard > 0 {
			n, _ := p.layer.recv(p.fd, scratch[:min(p.discard, len(scratch))], unix.MSG_TRUNC)
			if p.discard -= n; n == 0 {
				return io.ErrUnexpectedEOF
			}
		}
		if len(p.prereaders) == 0 {
			return nil
		}
		n, errno := p.layer.recv(p.fd, scratch[:preread.MaxSize], unix.MSG_PEEK)
		if n == 0 && errno != unix.EAGAIN {
			return io.EOF
		}
		switch p.discard, err = p.prereaders[0](&p.client, scratch[:n]); {
		case err == nil:
			p.prereaders = p.prereaders[1:]
		case !errors.Is(err, errReadAgain):
			return err
		}
	}
}

// enqueue counts the connection against its source, which a load balancer's header may just have changed.
func (p *pendingConn) enqueue() {
	w, source := p.acceptor.worker, p.acceptor.gate.Process.SourceOf(p.player.Addr())
	if p.place != nil && p.place.Source == source {
		return
	}
	w.pending.Remove(p.place)
	if limit := w.pendingLimit(); w.pending.Len() >= limit {
		victim, _ := w.pending.Victim(limit)
		victim.refuse(meter.BadHeader)
	}
	p.place = w.pending.Add(p, source)
}

// pendingLimit is for all of a worker's ports together, since they share the descriptors.
func (w *Worker) pendingLimit() int {
	return min(max(sock.DescriptorLimit()/pendingShare/max(w.options.Workers, 1), minPending), maxPending)
}

func (p *pendingConn) refuse(reason meter.Reason) {
	p.remove()
	p.acceptor.refuse(p.fd, reason)
}

func (p *pendingConn) remove() {
	delete(p.acceptor.pending, p)
	p.acceptor.worker.pending.Remove(p.place)
	p.place = nil
	p.acceptor.worker.loop.Cancel(&p.timer)
}
