package api

import (
	"fmt"
	"net/netip"
	"strings"
)

// Sessions is the body of GET /sessions?server=NAME or ?player=ADDR[:PORT], which is only served on loopback.
type Sessions struct {
	Sessions []Session `json:"sessions"`
}

// Session is a UDP session or a TCP connection.
type Session struct {
	Server      string         `json:"server"`
	Protocol    string         `json:"protocol"`
	Port        uint16         `json:"port"` // the public one
	Player      netip.AddrPort `json:"player"`
	Source      netip.AddrPort `json:"source"`            // the player's address as the game sees it
	PseudoIPv4  netip.Addr     `json:"stand_in,omitzero"` // the pseudo-IPv4 address that an IPv4-only game behind a sidecar sees instead
	Backend     netip.AddrPort `json:"backend"`
	Path        string         `json:"path"`
	Worker      int            `json:"worker"`                 // the index of the worker that has it, or -1 if the kernel or a TLS worker does
	Direct      bool           `json:"direct,omitempty"`       // it has no header, since the kernel of the game's Pod translates its addresses
	Via         netip.AddrPort `json:"via,omitzero"`           // the peer that a moved session's datagrams come through
	Answered    bool           `json:"answered"`               // the server has sent a datagram, or accepted
	IdleSeconds float64        `json:"idle_seconds,omitempty"` // since a UDP player last sent

	// TicketPlayer is the name on its ticket, if it has had one. It is any text that the signer chose.
	TicketPlayer string `json:"ticket_player,omitempty"`

	// Since this process opened the session, or took it over.
	AgeSeconds float64 `json:"age_seconds"`
	Traffic

	// Only UDP has these. They are of the datagrams as they arrive at the edge.
	FromPlayer *Timing `json:"from_player,omitempty"`
	FromServer *Timing `json:"from_server,omitempty"`

	// ReplySeconds is how long after the player's last datagram the server's last came. It is negative if it came before.
	ReplySeconds float64 `json:"reply_seconds,omitempty"`

	// Only TCP has these.
	PlayerLeg *Leg `json:"player_leg,omitempty"`
	ServerLeg *Leg `json:"server_leg,omitempty"`
}

// Timing is how evenly the datagrams of one direction arrive.
type Timing struct {
	JitterSeconds     float64 `json:"jitter_seconds"`      // how much a gap differs from the one before, smoothed over about 16
	LongestGapSeconds float64 `json:"longest_gap_seconds"` // in the last 17 to 34 seconds of traffic
}

// Leg is what TCP shows of the path between the edge and one end of a connection.
type Leg struct {
	RTTSeconds      float64 `json:"rtt_seconds"`        // smoothed; 0 if it hasn't been measured
	Segments        uint64  `json:"segments"`           // with data, sent to that end
	Retransmissions uint64  `json:"retransmissions"`    // of those
	Spurious        uint64  `json:"spurious,omitempty"` // retransmissions of what that end says it already had
	Received        uint64  `json:"received"`           // segments with data from that end
	OutOfOrder      uint64  `json:"out_of_order"`       // of those, that came while an earlier one was missing; in the kernel, only the first after each gap
}

// ParsePlayer reads ADDR or ADDR:PORT. The port of the first is 0.
func ParsePlayer(text string) (netip.AddrPort, error) {
	player, err := netip.ParseAddrPort(text)
	if err != nil {
		addr, err := netip.ParseAddr(strings.Trim(text, "[]"))
		if err != nil {
			return player, fmt.Errorf("%q is no player: give an IP address, such as 192.0.2.1, 192.0.2.1:5000 or [2001:db8::1]:5000", text)
		}
		player = netip.AddrPortFrom(addr, 0)
	}
	return netip.AddrPortFrom(player.Addr().Unmap().WithZone(""), player.Port()), nil
}
