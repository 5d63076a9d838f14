package udp

import (
	"time"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/loop"
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/sock"
)

// upstream is an unconnected socket that carries one session for each of many
// backends. To a backend, its source port is the player.
type upstream struct {
	socket
	pool     *pool
	slot     int
	port     uint16
	sessions map[endpoint]*session // by backend
}

// Ready forwards datagrams from servers.
func (u *upstream) Ready(uint32) {
	w := u.pool.worker
	got := w.read(&u.socket)
	for i := range got {
		d := &got[i]
		s := u.sessions[d.peer.get()]
		if s == nil {
			w.Counters.Drops[meter.UnknownSource]++
			continue
		}
		s.serverHeard = w.loop.Now()
		if s.shortcut != nil {
			w.hasten(s, meter.ToPlayer, d)
		}
		w.batch.queue(&s.listener.socket, d, &s.flow.player, &s.flow.local)
	}
}

// pool is one worker's upstream sockets of one IP family. slots decides which
// of them a session gets. A slot has a socket only while it has sessions.
type pool struct {
	worker  *Worker
	ports   *SourcePorts
	family  int
	slots   slots
	sockets map[int]*upstream // by slot
	timer   loop.Timer        // for the end of the oldest rest
}

func newPools(w *Worker, ports *SourcePorts) (v4, v6 *pool) {
	newPool := func(family int) *pool {
		return &pool{worker: w, ports: ports, family: family, sockets: map[int]*upstream{}}
	}
	return newPool(unix.AF_INET), newPool(unix.AF_INET6)
}

// acquire returns a socket that has no session with backend. The caller adds one.
func (p *pool) acquire(backend endpoint) (*upstream, error) {
	slot := p.slots.choose(backend)
	u := p.sockets[slot]
	if u == nil {
		var err error
		if u, err = p.open(slot); err != nil {
			// Spreading is a luxury when descriptors or ports have run out.
			if slot = p.slots.chooseOpen(backend); slot < 0 {
				return nil, err
			}
			u = p.sockets[slot]
		}
	}
	p.slots.take(backend, slot)
	return u, nil
}

// release takes a session off its socket. Its slot rests for an idle timeout, so
// that what the server still sends to the old player can't reach a new one. The
// port, which is free if the socket closes, rests until the session would have
// timed out.
func (p *pool) release(s *session) {
	u, now := s.upstream, p.worker.loop.Now()
	delete(u.sessions, s.backend)
	p.ports.rest(u.port, s.deadline())
	if len(u.sessions) == 0 {
		p.worker.closeSocket(&u.socket)
		p.unseat(u)
	}
	p.slots.rest(s.backend, u.slot, now+p.worker.idleTimeout)
	p.Expire(now)
}

// Expire frees the slots that have rested.
func (p *pool) Expire(now time.Duration) {
	if next, ok := p.slots.wake(now); ok {
		p.worker.loop.Schedule(&p.timer, next, p)
	}
}

func (p *pool) open(slot int) (*upstream, error) {
	fd, err := sock.Open(p.family, unix.SOCK_DGRAM, bufferOptions...)
	if err != nil {
		return nil, err
	}
	u := &upstream{
		socket:   socket{fd: fd, family: p.family, sends: meter.ToServer},
		pool:     p,
		slot:     slot,
		sessions: map[endpoint]*session{},
	}
	if u.port, err = p.ports.bind(fd, p.family, p.worker.loop.Now()); err == nil {
		err = p.worker.watch(&u.socket, u)
	}
	if err != nil {
		p.worker.loop.Close(fd)
		return nil, err
	}
	p.sockets[slot] = u
	p.slots.open.set(slot)
	return u, nil
}

// unseat takes u out of its slot, if it is still there.
func (p *pool) unseat(u *upstream) {
	if p.sockets[u.slot] == u {
		delete(p.sockets, u.slot)
		p.slots.open.clear(u.slot)
	}
}

// Vacate puts no more sessions on any upstream socket that is bound to port,
// which a route now wants. The port is free when the present ones have ended.
func (w *Worker) Vacate(port uint16) {
	for _, p := range []*pool{w.pool4, w.pool6} {
		for _, u := range p.sockets {
			if u.port == port {
				p.unseat(u)
			}
		}
	}
}
