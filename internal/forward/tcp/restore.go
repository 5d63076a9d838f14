package tcp

import (
	"cmp"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/snapshot"
	"gameserver.relay/relay/internal/forward/sock"
)

// Connections are restored while the worker's loop is held. Nothing here reads, writes or
// resets a socket before Commit, so the process that they came from can still go on.

// Restore takes those of a shard's connections that the listener's route allows, and returns their number.
func (l *Listener) Restore(old *snapshot.Shard, _ *Listener) (int, error) {
	return l.restoreShard(old, l)
}

// Restore gives a shard's connections to the route that has its match now, or else to
// member, which is the one with its key and may be nil.
func (m *Mux) Restore(old *snapshot.Shard, member *Listener) (int, error) {
	return m.restoreShard(old, m.table.Get(old.Match), member)
}

func (l *Listener) restoreShard(old *snapshot.Shard, candidates ...*Listener) (restored int, err error) {
	for i := range old.Pending {
		if err := l.restorePending(&old.Pending[i]); err != nil {
			return 0, err
		}
	}
	for i := range old.Conns {
		c := &old.Conns[i]
		to := slices.IndexFunc(candidates, func(l *Listener) bool { return l != nil && l.gate.Route.SameServer(old.Owner, c.Backend) })
		if to < 0 || !candidates[to].reaccept(c) {
			l.worker.unwanted = append(l.worker.unwanted, c.Descriptors()...)
			continue
		}
		if err := candidates[to].restoreConn(c); err != nil {
			return 0, err
		}
		restored++
	}
	return restored + len(old.Pending), nil
}

// Refuse is Restore for a shard whose port is no longer served.
func (w *Worker) Refuse(old *snapshot.Shard) {
	for i := range old.Conns {
		w.unwanted = append(w.unwanted, old.Conns[i].Descriptors()...)
	}
	for _, p := range old.Pending {
		w.unwanted = append(w.unwanted, int(p.Client.FD))
	}
}

// Commit resets the connections that weren't restored, now that the process that they came from won't go on.
func (w *Worker) Commit() {
	for _, fd := range w.unwanted {
		w.reset(fd)
	}
	w.unwanted = nil
}

// Reconfigure gives a listening socket of another process the options that Bind would have.
func Reconfigure(fd, family int, o Options) error {
	unmark := []sock.Option{{Level: unix.IPPROTO_IP, Name: unix.IP_TOS}}
	if family == unix.AF_INET6 {
		unmark = append(unmark, sock.Option{Level: unix.IPPROTO_IPV6, Name: unix.IPV6_TCLASS})
	}
	return cmp.Or(sock.Set(fd, append(o.socketOptions(), unmark...)...), markListener(fd, family, o.DSCP))
}

func (l *Listener) restoreClient(old *snapshot.Client) client {
	return client{fd: int(old.FD), listener: l, player: old.Player, destination: old.Destination, dscp: old.DSCP, holder: old.Holder}
}

func (l *Listener) restorePending(old *snapshot.Pending) error {
	w := l.worker
	p := &pendingConn{
		client: l.restoreClient(&old.Client), acceptor: l, generation: l.generation, prereaders: l.prereaders(old.ProxyHeader),
		discard: old.Discard, deadline: w.loop.Now() + old.Left, peekDue: true,
	}
	l.pending[p] = struct{}{}
	w.loop.Schedule(&p.timer, w.loop.Now(), p) // the peek also puts it in the worker's queue
	return w.loop.Watch(p.fd, pendingEvents, p)
}

func (l *Listener) reaccept(old *snapshot.Conn) bool {
	return (len(old.Attempts) > 0 || l.allowsBackend(old.Backend)) && !l.gate.Route.Tickets.Withdraws(old.Client.Holder) &&
		l.gate.Reaccept(old.Client.Player) == meter.None
}

func (l *Listener) restoreConn(old *snapshot.Conn) error {
	w, from := l.worker, l.restoreClient(&old.Client)
	if old.HTTP != nil && l.mux != nil {
		from.http = &httpConn{Conn: old.HTTP.Framing, client: from, mux: l.mux, held: old.HTTP.Held}
	}
	c := newConn(l, from)
	l.conns[c] = struct{}{}
	c.streams[meter.ToServer].restore(w, &old.ToServer)
	c.streams[meter.ToPlayer].restore(w, &old.ToPlayer)
	if err := w.loop.Watch(from.fd, events, &c.player); err != nil {
		return err
	}
	if len(old.Attempts) > 0 {
		return c.restoreAttempts(old)
	}
	now := w.loop.Now()
	c.dialer, c.server.fd, c.backend, c.direct = nil, int(old.Server), old.Backend, old.Direct
	l.gate.RouteState.Balancer.AddSession(c.backend)
	if age := old.MaxAge; age != nil {
		c.maxAge = &maxAge{now + age.Due, now + age.Latest}
	}
	if c.scheduleCheck(); old.Linger != 0 {
		c.lingerEnd = now + old.Linger
		w.loop.Schedule(&c.timer, now, (*lingerTimeout)(c))
	}
	return w.loop.Watch(c.server.fd, events, &c.server)
}

func (c *conn) restoreAttempts(old *snapshot.Conn) error {
	w := c.listener.worker
	c.dialer.tried = old.Tried
	c.scheduleNextAttempt()
	for _, a := range old.Attempts {
		if a.Unconnected { // the answer that it waits for goes to the old process, so it starts again
			w.unwanted = append(w.unwanted, int(a.FD))
			c.dialer.tried = slices.DeleteFunc(c.dialer.tried, func(backend netip.AddrPort) bool { return backend == a.Backend })
			w.loop.Schedule(&c.timer, w.loop.Now(), (*attemptTimer)(c))
			continue
		}
		c.listener.gate.RouteState.Balancer.AddSession(a.Backend)
		restored := c.newAttempt(int(a.FD), a.Backend)
		restored.direct = a.Direct
		if err := restored.watch(); err != nil {
			return err
		}
	}
	return nil
}

func (s *stream) restore(w *Worker, old *snapshot.Stream) {
	s.insert, s.ended, s.from.mustCopy, s.from.failure = old.Insert, old.Ended, old.MustCopy, unix.Errno(old.Errno)
	if s.from.conn.http != nil {
		s.quota = old.Quota
	}
	if p := old.Pipe; p != nil {
		s.pipe = w.pipes.adopt(&pipe{in: int(p.In), out: int(p.Out), held: p.Held})
	}
}
