package tcp

import (
	"cmp"
	"errors"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/sock"
)

// open starts a connection for an accepted socket and takes the socket over, or
// says why it can't.
func (l *Listener) open(fd int, player netip.Addr) meter.Reason {
	if sock.Scarce(fd) {
		return meter.DescriptorLimit
	}
	if refusal := l.gate.Admit(); refusal != meter.None {
		return refusal
	}
	c := newConn(l, fd)
	if err := l.worker.loop.Watch(fd, watched, &c.player); err != nil {
		l.gate.Cancel()
		return meter.ReasonFor(err)
	}
	l.conns[c] = struct{}{}
	l.gate.Opened()

	r := &l.gate.Route
	first := r.BackendFor(player)
	c.untried = slices.Concat(r.Backends[first:], r.Backends[:first])
	c.dial(nil)
	return meter.None
}

// dial gives up the attempt that failed with err, if any, and starts on the next
// backend. With none left it turns the player away.
func (c *conn) dial(err error) {
	w := c.listener.worker
	for {
		if c.server.fd >= 0 {
			w.loop.Close(c.server.fd)
			c.server.fd = -1
		}
		if len(c.untried) == 0 {
			w.Counters.Drops[meter.ReasonFor(err)]++
			c.abort()
			return
		}
		backend := c.untried[0]
		c.untried = c.untried[1:]
		if err = c.connect(backend); err == nil {
			w.loop.Schedule(&c.timer, w.loop.Now()+cmp.Or(c.listener.gate.Route.ConnectTimeout, w.options.ConnectTimeout), (*connectTimeout)(c))
			return
		}
	}
}

func (c *conn) connect(backend netip.AddrPort) (err error) {
	w := c.listener.worker
	if c.server.fd, err = sock.Open(sock.Family(backend.Addr()), unix.SOCK_STREAM, w.socketOptions...); err != nil {
		return err
	}
	if err := unix.Connect(c.server.fd, sock.Sockaddr(backend)); err != nil && !errors.Is(err, unix.EINPROGRESS) {
		return err
	}
	return w.loop.Watch(c.server.fd, watched, &c.server)
}

// dialed takes the first event on the server's socket, and reports whether the
// connection was made. A server may accept, speak and reset before that event
// is seen. That is a connection all the same, and its words must be passed on.
func (c *conn) dialed() bool {
	if err := c.server.failure; err != 0 && err != unix.ECONNRESET && err != unix.EPIPE {
		c.server = side{conn: c, fd: c.server.fd}
		c.dial(err)
		return false
	}
	c.scheduleCheck()
	c.connected, c.untried = true, nil
	return true
}

type connectTimeout conn

func (t *connectTimeout) Expire(time.Duration) { (*conn)(t).dial(unix.ETIMEDOUT) }
