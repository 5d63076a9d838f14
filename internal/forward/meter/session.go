package meter

import (
	"net/netip"
	"time"
)

// Session describes a UDP session or a TCP connection for the status API.
type Session struct {
	Address    netip.AddrPort // the player's
	Source     netip.AddrPort // that the game sees; only a port, where the socket has no address of its own
	PseudoIPv4 netip.Addr     // the pseudo-IPv4 address that an IPv4-only game behind a sidecar sees instead
	Backend    netip.AddrPort
	Via        netip.AddrPort // the peer that its datagrams come through, if it has moved
	Answered   bool
	Offloaded  bool
	Direct     bool          // it has no header, since the kernel of the game's Pod translates its addresses
	Idle       time.Duration // since the player last sent; only for UDP
}
