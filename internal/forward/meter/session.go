package meter

import (
	"net/netip"
	"time"
)

// Session describes a UDP session or a TCP connection for the status API.
type Session struct {
	// ID is comparable. It is the same in each description of a session, and in no other's.
	ID any

	Address    netip.AddrPort // the player's
	Source     netip.AddrPort // that the game sees; only a port, where the socket has no address of its own
	PseudoIPv4 netip.Addr     // the pseudo-IPv4 address that an IPv4-only game behind a sidecar sees instead
	Backend    netip.AddrPort
	Via        netip.AddrPort // the peer that its datagrams come through, if it has moved
	Holder     string         // the player that its ticket names, if it has had one
	Answered   bool
	Offloaded  bool
	Direct     bool          // it has no header, since the kernel of the game's Pod translates its addresses
	TLS        bool          // the edge ends TLS on it
	Idle       time.Duration // since the player last sent; only for UDP

	// These count from when this process opened the session, or took it over.
	Opened         time.Time
	Packets, Bytes [Directions]uint64
	Drops          map[Reason]uint64

	Timing               [Directions]Timing // only for UDP
	Reply                time.Duration      // only for UDP: see Usage.Reply
	PlayerLeg, ServerLeg Leg                // only for TCP
}

// Picker says whose sessions to describe, since that can take system calls. Any other is a Session with no Address.
type Picker func(player netip.AddrPort) bool

// Everyone is a Picker.
func Everyone(netip.AddrPort) bool { return true }

// Describe returns the description of a player's session, if that is wanted.
func (picks Picker) Describe(player netip.AddrPort, describe func() Session) Session {
	if !picks(player) {
		return Session{}
	}
	return describe()
}

// Timing is how evenly the datagrams of one direction have been arriving.
type Timing struct {
	Jitter     time.Duration // how much a gap differs from the one before, smoothed over about 16
	LongestGap time.Duration // in the last 17 to 34 seconds of traffic
}

// Leg is what TCP shows of the path between the edge and one end of a connection.
type Leg struct {
	RTT time.Duration // smoothed; 0 if it hasn't been measured

	// Retransmissions are of those Segments, which have data.
	Segments, Retransmissions uint64
	// Spurious counts the retransmissions that the end has reported as duplicates, as after a delayed ACK.
	Spurious uint64
	// Received counts that end's segments with data, and OutOfOrder those which came after a gap, so that it has had to retransmit.
	Received, OutOfOrder uint64
}
