package tcp

import (
	"net/netip"
	"time"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/disguise"
	"gameserver.relay/relay/internal/forward/loop"
	"gameserver.relay/relay/internal/forward/meter"
)

// watched is edge-triggered. Back-pressure then needs no call to epoll, and a
// socket that has hung up can't spin the loop while its bytes wait for a slow reader.
const watched = unix.EPOLLIN | unix.EPOLLOUT | unix.EPOLLPRI | unix.EPOLLET

const (
	// lingerLimit is how long a peer has to take the last bytes of one that failed.
	lingerLimit = 30 * time.Second

	// lingerPoll is how often to look, since no event says that a send queue is empty.
	lingerPoll = 50 * time.Millisecond
)

// conn is a player's connection and the one made for it to the server.
type conn struct {
	listener       *Listener
	player, server side
	streams        [meter.Directions]stream

	address    netip.AddrPort // the player's
	game       netip.AddrPort // that it has reached, or is trying
	balanced   bool           // the balancer counts it on game
	dialling   *dialling      // nil once connected
	retirement *retirement
	lent       *disguise.Flow // in a sidecar, the server's socket
	lingerEnd  time.Duration  // set once a side has failed
	timer      loop.Timer
}

// side is one socket, and what is known of it.
type side struct {
	conn               *conn
	fd                 int
	readable, writable bool
	mustCopy           bool       // splice has stopped, or will: at urgent data, or at the end
	failure            unix.Errno // the first error; nothing can be written after it
}

func newConn(l *Listener, from caller) *conn {
	c := &conn{listener: l, address: from.player, dialling: &dialling{caller: from}}
	c.player, c.server = side{conn: c, fd: from.fd}, side{conn: c, fd: -1}
	c.streams[meter.ToServer] = stream{from: &c.player, to: &c.server, direction: meter.ToServer}
	c.streams[meter.ToPlayer] = stream{from: &c.server, to: &c.player, direction: meter.ToPlayer}
	return c
}

// Ready notes what the socket can do now, and moves what can be moved.
func (s *side) Ready(events uint32) {
	s.readable = s.readable || events&(unix.EPOLLIN|unix.EPOLLHUP|unix.EPOLLERR) != 0
	s.writable = s.writable || events&unix.EPOLLOUT != 0
	s.mustCopy = s.mustCopy || events&unix.EPOLLPRI != 0
	if events&unix.EPOLLERR != 0 {
		if code, err := unix.GetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_ERROR); err == nil {
			s.fail(unix.Errno(code))
		}
	}
	if c := s.conn; c.dialling == nil || s == &c.server && c.dialed() {
		c.advance()
	}
}

func (s *side) fail(errno unix.Errno) {
	if s.failure == 0 {
		s.failure = errno
	}
}

// advance runs both streams, and ends the connection when they are done.
func (c *conn) advance() {
	w := c.listener.worker
	toServer, toPlayer := &c.streams[meter.ToServer], &c.streams[meter.ToPlayer]
	toServer.pump(w)
	toPlayer.pump(w)
	switch {
	case c.player.failure != 0 || c.server.failure != 0:
		c.linger()
	case toServer.ended && toPlayer.ended:
		c.end(w.loop.Close)
	}
}

// linger passes a failure on as a reset. A reset discards what is still in the
// send queue, so it waits until the survivor has all that the other side sent.
func (c *conn) linger() {
	l := c.listener.worker.loop
	if c.lingerEnd == 0 {
		c.lingerEnd = l.Now() + lingerLimit
	}
	if l.Now() >= c.lingerEnd || c.streams[meter.ToServer].settled() && c.streams[meter.ToPlayer].settled() {
		c.abort()
		return
	}
	l.Schedule(&c.timer, l.Now()+lingerPoll, (*lingerTimeout)(c))
}

type lingerTimeout conn

func (t *lingerTimeout) Expire(time.Duration) { (*conn)(t).advance() }

func (c *conn) abort() { c.end(c.listener.worker.abort) }

func (c *conn) end(closeSocket func(fd int)) {
	l := c.listener
	l.worker.loop.Cancel(&c.timer)
	for i := range c.streams {
		c.streams[i].returnPipe(l.worker)
	}
	closeSocket(c.player.fd)
	if c.server.fd >= 0 {
		closeSocket(c.server.fd)
	}
	if c.lent != nil {
		l.sidecar.desk.Return(*c.lent)
	}
	if c.balanced {
		l.gate.Server.Balancer.Leave(c.game)
	}
	delete(l.conns, c)
	l.gate.Ended(c.address.Addr(), true)
}
