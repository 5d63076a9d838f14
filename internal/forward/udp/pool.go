package udp

import (
	"time"

	"gameserver.relay/relay/internal/forward/loop"
)

// pool is one worker's upstream sockets of one IP family. slots decides which
// of them a session gets. A slot has a socket only while it has sessions.
type pool struct {
	worker  *Worker
	family  int
	slots   slots
	sockets map[int]*upstream // by slot
	timer   loop.Timer        // for the end of the oldest rest
}

func newPool(w *Worker, family int) *pool {
	return &pool{worker: w, family: family, sockets: map[int]*upstream{}}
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
	u, w := s.upstream, p.worker
	w.Ports.Rest(u.port, s.deadline())
	if len(u.sessions) == 0 {
		w.closeSocket(&u.socket)
		p.unseat(u)
	}
	p.slots.rest(s.backend, u.slot, w.loop.Now()+w.IdleTimeout)
	p.Expire(w.loop.Now())
}

// Expire frees the slots that have rested.
func (p *pool) Expire(now time.Duration) {
	if next, ok := p.slots.wake(now); ok {
		p.worker.loop.Schedule(&p.timer, next, p)
	}
}

func (p *pool) open(slot int) (*upstream, error) {
	u, err := p.worker.openUpstream(p.family, p, func(fd int) (uint16, error) {
		return p.worker.Ports.bind(fd, p.family, p.worker.loop.Now())
	})
	if err != nil {
		return nil, err
	}
	u.slot = slot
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
