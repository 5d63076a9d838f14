package snapshot

import (
	"encoding/binary"
	"net/netip"
	"time"

	"gameserver.relay/relay/internal/route"
)

// Upstream is a UDP socket that faces backends.
type Upstream struct {
	FD            FD
	Family        int
	Port          uint16
	Fragmentation uint8  // that its options are set for
	Drops         uint32 // those of the kernel's that have been counted
}

// Session is a UDP session.
type Session struct {
	Player, Local Addr
	Leg           Leg
	Match         string // secret
	Established   bool
	Unlisted      bool // its route no longer has its backend
	QUICSize      uint16

	PlayerSilence, BackendSilence time.Duration

	Ticket   *Ticket   // nil unless one has opened it
	Failover *Failover // nil unless its backend is silent
}

// Leg is the backend's side of a session.
type Leg struct {
	Upstream    int  // its place in Worker.Upstreams
	To          Addr // the backend, or a proxy in front of it
	BackendPort uint16
	HeaderOnce  bool  // the backend knows the player by a header on the first datagram
	Header      uint8 // the kind that its next datagram gets
}

// Ticket is what a session has of its ticket.
type Ticket struct {
	Holder route.Holder
	Origin Addr // the player's first address
}

// Failover is a session's search for a backend that answers.
type Failover struct {
	Refused bool
	Probe   *Leg // may be nil
}

func (s *Session) valid(upstreams int) bool {
	exists := func(l *Leg) bool { return l.Upstream >= 0 && l.Upstream < upstreams }
	return exists(&s.Leg) && (s.Failover == nil || s.Failover.Probe == nil || exists(s.Failover.Probe))
}

// Addr is an IPv6 or mapped IPv4 address, and a port. Unlike a netip.AddrPort, it is encoded without allocating.
type Addr struct {
	High, Low uint64
	Port      uint16
	Scope     uint32 // the interface, for a link-local address
}

// AddrOf converts an address and port.
func AddrOf(a netip.AddrPort, scope uint32) Addr {
	b := a.Addr().As16()
	return Addr{binary.BigEndian.Uint64(b[:]), binary.BigEndian.Uint64(b[8:]), a.Port(), scope}
}

// AddrPort undoes AddrOf. An IPv4 result is never mapped.
func (a Addr) AddrPort() netip.AddrPort {
	var b [16]byte
	binary.BigEndian.PutUint64(b[:], a.High)
	binary.BigEndian.PutUint64(b[8:], a.Low)
	return netip.AddrPortFrom(netip.AddrFrom16(b).Unmap(), a.Port)
}
