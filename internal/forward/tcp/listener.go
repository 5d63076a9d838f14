package tcp

import (
	"math"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/loop"
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/sock"
	"gameserver.relay/relay/internal/route"
)

const (
	// acceptLimit connections are set up for a listener in a round. Each takes
	// tens of microseconds, during which packets wait.
	acceptLimit = 4

	// acceptPause is how long a listener is left alone when the kernel has no
	// descriptor or memory for it. It stays readable, and would spin the loop.
	acceptPause = 100 * time.Millisecond
)

// Bind opens n listening sockets for a listener, each to be given to one worker.
func Bind(key route.Key, n int, o Options) (sock.Group, error) {
	g, err := sock.Bind(key, unix.SOCK_STREAM, n, func(fd, _ int) error {
		return sock.Set(fd, o.socketOptions()...)
	})
	for _, fd := range g.FDs {
		if err := unix.Listen(fd, math.MaxInt32); err != nil { // cut down to net.core.somaxconn
			sock.Close(g.FDs...)
			return sock.Group{}, err
		}
	}
	return g, err
}

// Listener is one public socket and the connections that it has accepted.
type Listener struct {
	fd     int
	worker *Worker
	gate   meter.Gate
	conns  map[*conn]struct{}
	pause  loop.Timer
}

// Listen starts accepting on a socket that Bind opened, and takes it over.
func (w *Worker) Listen(fd int, gate meter.Gate) (*Listener, error) {
	gate.Counters = &w.Counters
	l := &Listener{fd: fd, worker: w, gate: gate, conns: map[*conn]struct{}{}}
	if err := w.loop.Watch(fd, unix.EPOLLIN, l); err != nil {
		w.loop.Close(fd)
		return nil, err
	}
	return l, nil
}

// Ready accepts connections.
func (l *Listener) Ready(uint32) {
	w := l.worker
	for range acceptLimit {
		fd, peer, err := unix.Accept4(l.fd, unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC)
		switch err {
		case nil:
			if refusal := l.open(fd, addrOf(peer)); refusal != meter.None {
				w.Counters.Drops[refusal]++
				w.abort(fd)
			}
		case unix.EAGAIN:
			return
		case unix.EMFILE, unix.ENFILE, unix.ENOBUFS, unix.ENOMEM:
			w.loop.Rewatch(l.fd, 0)
			w.loop.Schedule(&l.pause, w.loop.Now()+acceptPause, l)
			return
		default: // about that one connection, which is gone
			w.Counters.Drops[meter.SocketError]++
		}
	}
}

// Expire ends a pause.
func (l *Listener) Expire(time.Duration) { l.worker.loop.Rewatch(l.fd, unix.EPOLLIN) }

// Update replaces the listener's route.
func (l *Listener) Update(r route.Route) {
	if !r.Continues(l.gate.Route) {
		l.endConns()
	}
	l.gate.Route = r
}

// Close ends the listener's connections and frees its port.
func (l *Listener) Close() {
	l.endConns()
	l.worker.loop.Cancel(&l.pause)
	l.worker.loop.Close(l.fd)
}

func (l *Listener) endConns() {
	for c := range l.conns {
		c.abort()
	}
}

func addrOf(sa unix.Sockaddr) netip.Addr {
	switch sa := sa.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrFrom4(sa.Addr)
	case *unix.SockaddrInet6:
		return netip.AddrFrom16(sa.Addr).Unmap()
	}
	return netip.Addr{}
}
