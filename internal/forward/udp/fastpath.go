package udp

import (
	"time"

	"gameserver.relay/relay/internal/forward/fastpath"
	"gameserver.relay/relay/internal/forward/loop"
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/mmsg"
	"gameserver.relay/relay/internal/forward/sock"
)

// enableTimestamps has a socket report when each datagram arrived. A fast path depends on that.
func (w *Worker) enableTimestamps(s *mmsg.Socket) error {
	if path := w.options.FastPath; path != nil {
		return path.PrepareSocket(s.FD, s.Family)
	}
	_ = sock.Set(s.FD, sock.ReceiveTimestamps) // a sandbox may lack it, and only the transit histogram and sessions' gaps need it
	return nil
}

// enterFastPath offers the session to the fast path, if there is one.
func (s *Session) enterFastPath() {
	if path := s.listener.worker.options.FastPath; path != nil {
		s.ext.fastPath = path.Open(s.translation)
	}
}

func (s *Session) translation() fastpath.Session {
	return fastpath.Session{
		Player:        s.player(),
		Public:        s.public(),
		SourcePort:    s.leg.sourcePort(),
		Backend:       s.leg.to.AddrPort(),
		QUICSize:      s.quicSize,
		Hellos:        s.Ticket() != nil,
		RouteCounters: s.listener.Gate.RouteCounters,
	}
}

// leaveFastPath has the worker see all of the session's datagrams again.
func (s *Session) leaveFastPath() {
	if s.inFastPath() {
		s.lastFromPlayer, s.lastFromBackend = s.lastSeen(meter.ToServer), s.lastSeen(meter.ToPlayer)
		s.ext.fastPath.Close(&s.usage)
		s.ext.fastPath = nil
	}
}

// lastSeen is when the session last had a datagram in one direction, through the worker or the fast path.
func (s *Session) lastSeen(d meter.Direction) time.Duration {
	last := s.lastFromPlayer
	if d == meter.ToPlayer {
		last = s.lastFromBackend
	}
	if s.inFastPath() {
		return max(last, loop.At(s.ext.fastPath.LastSeen(d)))
	}
	return last
}

func (s *Session) inFastPath() bool { return s.ext != nil && s.ext.fastPath != nil }
