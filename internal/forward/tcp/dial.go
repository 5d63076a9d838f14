package tcp

import (
	"cmp"
	"errors"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/proxyproto"
	"gameserver.relay/relay/internal/forward/seal"
	"gameserver.relay/relay/internal/forward/sock"
	"gameserver.relay/relay/internal/route"
)

// maxTries bounds how long a player of a shared port waits, when many of its backends hang.
const maxTries = 8

// caller is an accepted socket, and whose it is.
type caller struct {
	fd       int
	listener *Listener // of its route
	player   netip.AddrPort
	dialled  netip.AddrPort // zero unless a header has said
}

// dialling is what a connection needs only until it has reached a backend.
type dialling struct {
	caller
	tried  []netip.AddrPort
	header []byte // for the backend that is being tried
}

// open starts a connection for a caller, or turns it away.
func (l *Listener) open(from caller) {
	w, c := l.worker, newConn(l, from)
	if err := w.loop.Watch(from.fd, watched, &c.player); err != nil {
		l.refuse(from.fd, meter.ReasonFor(err))
		return
	}
	// A handshake has shown the source to be real, so a connection is never a stranger.
	refusal := l.gate.Admit(from.player, w.loop.Now())
	if refusal == meter.None {
		refusal = l.gate.Answered(c.address.Addr())
	}
	if refusal != meter.None {
		l.refuse(from.fd, refusal)
		return
	}
	l.conns[c] = struct{}{}
	l.gate.Opened()

	if l.sidecar != nil {
		c.dialAsPlayer()
	} else {
		c.dial(nil)
	}
}

// choose gives up the connection's backend, if any, for the next to try. It reports whether there is one.
func (c *conn) choose() bool {
	d, gate, now := c.dialling, &c.listener.gate, c.listener.worker.loop.Now()
	if c.balanced {
		gate.Server.Balancer.Leave(c.game)
	}
	switch r := gate.Route; {
	case r.Policy.Balance == 0:
		c.balanced = false
		if r.Backends = slices.DeleteFunc(slices.Clone(r.Backends), func(b netip.AddrPort) bool { return slices.Contains(d.tried, b) }); len(r.Backends) == 0 {
			return false
		}
		c.game = r.Backends[r.BackendFor(c.address.Addr())]
	case len(d.tried) == maxTries:
		c.balanced = false
		return false
	default:
		if c.game, c.balanced = gate.Server.Balancer.Pick(&r, c.address.Addr(), d.tried, now); !c.balanced {
			return false
		}
	}
	d.tried = append(d.tried, c.game)
	return true
}

// dial gives up the attempt that failed with err, if any, and starts on the next
// backend. With none left it turns the player away.
func (c *conn) dial(err error) {
	d, w := c.dialling, c.listener.worker
	for {
		if c.server.fd >= 0 {
			w.loop.Close(c.server.fd)
			c.server.fd = -1
		}
		reason := meter.ReasonFor(err)
		if c.balanced && (reason == meter.ConnectRefused || reason == meter.ConnectTimeout || reason == meter.Unreachable) {
			c.listener.gate.Failed(c.game, w.loop.Now())
		}
		if !c.choose() {
			c.listener.gate.Dropped(reason, 1)
			c.abort()
			return
		}
		d.header = c.headerFor(c.game)
		if c.server.fd, err = sock.Open(sock.Family(c.game.Addr()), unix.SOCK_STREAM); err == nil {
			err = c.connect(c.listener.gate.Route.Policy.Dial(c.game))
		}
		if err == nil {
			return
		}
	}
}

// headerFor returns what tells a server who the player is, if it is to be told.
func (c *conn) headerFor(game netip.AddrPort) []byte {
	switch d, r := c.dialling, &c.listener.gate.Route; {
	case r.Policy.Sidecar.On():
		return seal.New(c.listener.worker.options.SidecarKey.For(r.Tenant), route.TCP).Seal(d.player, game, nil, time.Now())
	case r.Policy.Header > route.NoHeader:
		return proxyproto.Header{Source: d.player, Destination: cmp.Or(d.dialled, sock.Local(d.fd))}.Append(nil, r.Policy.Header, route.TCP)
	}
	return nil
}

func (c *conn) connect(backend netip.AddrPort) error {
	w := c.listener.worker
	if err := sock.Set(c.server.fd, w.socketOptions...); err != nil {
		return err
	}
	if err := unix.Connect(c.server.fd, sock.Sockaddr(backend)); err != nil && !errors.Is(err, unix.EINPROGRESS) {
		return err
	}
	w.loop.Schedule(&c.timer, w.loop.Now()+cmp.Or(c.listener.gate.Route.ConnectTimeout, w.options.ConnectTimeout), (*connectTimeout)(c))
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
	// An empty send queue takes a header whole, unless the kernel is out of memory.
	if header := c.dialling.header; header != nil {
		if n, errno := send(c.server.fd, header); n < len(header) {
			c.server.fail(cmp.Or(errno, unix.ENOBUFS))
		}
	}
	l := c.listener
	if c.balanced {
		l.gate.Server.Balancer.Answered(c.game)
	}
	c.dialling, c.retirement = nil, retirementFor(&l.gate.Route.Policy, l.worker.loop.Now())
	c.scheduleCheck()
	return true
}

type connectTimeout conn

func (t *connectTimeout) Expire(time.Duration) { (*conn)(t).dial(unix.ETIMEDOUT) }
