package udp

import (
	"slices"

	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/route"
)

// Listener is one public socket and the sessions of the players who use it.
type Listener struct {
	socket
	worker   *Worker
	gate     meter.Gate
	sessions map[flow]*session
}

// flow identifies a session from the player's side. A player who dials two of
// the host's addresses has two.
type flow struct {
	player endpoint
	local  ip
}

// Listen starts forwarding from a socket that Bind opened, and takes it over.
func (w *Worker) Listen(fd, family int, gate meter.Gate) (*Listener, error) {
	gate.Counters = &w.Counters
	l := &Listener{
		socket:   socket{fd: fd, family: family, sends: meter.ToPlayer},
		worker:   w,
		gate:     gate,
		sessions: map[flow]*session{},
	}
	l.overflow, _ = kernelDrops(fd) // what it dropped while deaf was no overflow
	if err := w.watch(&l.socket, l); err != nil {
		w.loop.Close(fd)
		return nil, err
	}
	return l, nil
}

// Ready forwards datagrams from players.
func (l *Listener) Ready(uint32) {
	w := l.worker
	got := w.read(&l.socket)
	for i := range got {
		d := &got[i]
		f := flow{player: d.peer.get(), local: d.control.local()}
		s := l.sessions[f]
		if s == nil {
			var refusal meter.Reason
			if s, refusal = l.open(f); s == nil {
				w.Counters.Drops[refusal]++
				continue
			}
		}
		s.playerHeard = w.loop.Now()
		if s.shortcut != nil {
			w.hasten(s, meter.ToServer, d)
		}
		w.batch.queue(&s.upstream.socket, d, &s.backend, &ip{})
	}
}

// Update replaces the listener's route.
func (l *Listener) Update(r route.Route) {
	old := l.gate.Route
	l.gate.Route = r
	switch {
	case !r.Continues(old):
		l.endSessions()
	case !slices.Equal(r.Backends, old.Backends):
		for _, s := range l.sessions {
			s.withdraw(!slices.Contains(r.Backends, s.backend.addrPort()))
		}
	}
}

// Close ends the listener's sessions and frees its port.
func (l *Listener) Close() {
	l.endSessions()
	l.worker.closeSocket(&l.socket)
}

func (l *Listener) endSessions() {
	for _, s := range l.sessions {
		s.end()
	}
}
