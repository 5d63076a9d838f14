package tcp

import (
	"math"
	"time"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/admit"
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
	g, err := sock.Bind(key, n, func(fd, _ int) error {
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
	gate   admit.Gate
	conns  map[*conn]struct{}
	pause  loop.Timer

	lobby   lobby
	greet   reader   // nil unless a connection says where it is going
	sidecar *sidecar // nil unless it faces edges
}

// Listen starts accepting on a socket that Bind opened, and takes it over.
func (w *Worker) Listen(fd int, gate admit.Gate) (*Listener, error) {
	l := w.newListener(fd, gate)
	if err := w.loop.Watch(fd, unix.EPOLLIN, l); err != nil {
		w.loop.Close(fd)
		return nil, err
	}
	return l, nil
}

func (w *Worker) newListener(fd int, gate admit.Gate) *Listener {
	gate.Counters, gate.Knocks = &w.Counters, &w.knocks
	return &Listener{fd: fd, worker: w, gate: gate, conns: map[*conn]struct{}{}}
}

// Ready accepts connections.
func (l *Listener) Ready(uint32) {
	w := l.worker
	for range acceptLimit {
		fd, peer, err := unix.Accept4(l.fd, unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC)
		switch err {
		case nil:
			l.take(caller{fd: fd, listener: l, player: sock.AddrPort(peer)})
		case unix.EAGAIN:
			return
		case unix.EMFILE, unix.ENFILE, unix.ENOBUFS, unix.ENOMEM:
			w.loop.Rewatch(l.fd, 0)
			w.loop.Schedule(&l.pause, w.loop.Now()+acceptPause, l)
			return
		default: // about that one connection, which is gone
			l.gate.Dropped(meter.SocketError, 1)
		}
	}
}

// take opens a connection, once its first bytes have said whatever they must.
func (l *Listener) take(c caller) {
	var readers []reader
	w := l.worker
	if w.options.ProxiedFrom.Contains(c.player.Addr()) {
		readers = append(readers, readProxyHeader)
	}
	if l.greet != nil {
		readers = append(readers, l.greet)
	}
	switch {
	case sock.Scarce(c.fd):
		l.refuse(c.fd, meter.DescriptorLimit)
	case readers != nil:
		l.await(c, readers)
	default:
		l.open(c)
	}
}

// refuse counts a connection that is turned away, and resets it.
func (l *Listener) refuse(fd int, reason meter.Reason) {
	l.gate.Dropped(reason, 1)
	l.worker.abort(fd)
}

// Expire ends a pause.
func (l *Listener) Expire(time.Duration) { l.worker.loop.Rewatch(l.fd, unix.EPOLLIN) }

// Update replaces the listener's route.
func (l *Listener) Update(r route.Route) {
	if !r.Continues(l.gate.Route) {
		l.endConns()
	}
	l.gate.Route = r
	for c := range l.conns {
		if !r.Policy.Admits(c.address.Addr()) {
			l.worker.Counters.Evicted[meter.Denied]++
			c.abort()
		} else if r.Exhaustive && c.dialling == nil && !r.Lists(c.game) {
			c.abort()
		}
	}
}

// CountIn replaces the route's Tally.
func (l *Listener) CountIn(t *meter.Tally) { l.gate.Tally = t }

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
	for l.lobby.arrivals.Len() > 0 {
		l.lobby.arrivals.Front().Value.(*arrival).refuse(meter.RouteClosed)
	}
}
