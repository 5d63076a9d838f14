package udp

import (
	"net/netip"
	"time"

	"gameserver.relay/relay/internal/forward/header"
	"gameserver.relay/relay/internal/forward/meter"
)

// Mapper asks agents to translate sessions in their Pods' kernels, so that datagrams need no
// header. It is called on the worker's loop, and must not block. It sees no datagram.
type Mapper interface {
	// Open is called for an established session that has a sidecar's header. It may call SetDirect from then on.
	Open(*Session) Mapping
}

// Mapping is a Mapper's state for one session.
type Mapping interface {
	// Close is called when the session ends, or moves to another backend or source port.
	Close()
}

func (s *Session) openMapping() {
	if e, m := s.ext, s.listener.worker.options.Mapper; m != nil && e.mapping == nil && header.KindOf(e.header) == header.Sidecar {
		e.mapping = m.Open(s)
	}
}

func (s *Session) closeMapping() {
	if e := s.ext; e != nil && e.mapping != nil {
		e.mapping.Close()
		e.mapping = nil
		s.setDirect(false)
	}
}

// SetDirect says whether the session's datagrams go without their header. None may be queued.
func (s *Session) SetDirect(direct bool) {
	if s.ext.direct != direct {
		s.setDirect(direct)
		s.trimUnlessFailingOver()
	}
}

func (s *Session) setDirect(direct bool) {
	switch counters := &s.listener.worker.Counters; {
	case direct && !s.ext.direct:
		counters.Direct++
	case !direct && s.ext.direct:
		counters.Direct--
	}
	s.extend().direct = direct
}

// Upstream is where the session's datagrams go: its backend, or the sidecar in front of that.
func (s *Session) Upstream() netip.AddrPort { return s.leg.to.AddrPort() }

// LastTag is that of the session's last header.
func (s *Session) LastTag() uint64 { return header.LastTag(s.ext.header) }

// LastSeen is when the session last had a datagram in one direction.
func (s *Session) LastSeen(d meter.Direction) time.Duration { return s.lastSeen(d) }

// SourcePort is the port that its datagrams go from.
func (s *Session) SourcePort() uint16 { return s.leg.sourcePort() }
