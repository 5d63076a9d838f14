package route

import (
	"net/netip"
	"time"
)

// Session is a UDP session, with everything that is needed to resume it.
type Session struct {
	Flow
	Owner       string // of its route
	Backend     netip.AddrPort
	SourcePort  uint16 // the source port of its datagrams to the backend
	Match       string // the token that the player last sent; secret
	Established bool   // whether the backend has sent anything

	// Only a session that has a ticket has these.
	Holder Holder
	Origin netip.AddrPort // the player's first address

	IdleTimeout time.Duration // its route's own, if that has one

	// SO_REUSEPORT hashes a flow to the same Socket as long as the port has the same number
	// of Sockets. That socket must be on the Worker that owns the source port.
	Socket, Sockets, Worker int
}

// Flow identifies a session.
type Flow struct {
	Key
	Player netip.AddrPort
	Local  netip.Addr // the address that the player sent to
}

// Journal records UDP sessions. Workers call it, so it must not block.
type Journal interface {
	// Record replaces any earlier record of the same Flow.
	Record(Session)
	Forget(Flow)
}
