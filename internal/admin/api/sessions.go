package api

import "net/netip"

// Sessions is the body of GET /sessions?server=NAME, which is only served on loopback.
type Sessions struct {
	Sessions []Session `json:"sessions"`
}

// Session is a UDP session or a TCP connection.
type Session struct {
	Protocol    string         `json:"protocol"`
	Port        uint16         `json:"port"` // the public one
	Player      netip.AddrPort `json:"player"`
	Source      netip.AddrPort `json:"source"`            // the player's address as the game sees it
	PseudoIPv4  netip.Addr     `json:"stand_in,omitzero"` // the pseudo-IPv4 address that an IPv4-only game behind a sidecar sees instead
	Backend     netip.AddrPort `json:"backend"`
	Path        string         `json:"path"`
	Direct      bool           `json:"direct,omitempty"`       // it has no header, since the kernel of the game's Pod translates its addresses
	Via         netip.AddrPort `json:"via,omitzero"`           // the peer that a moved session's datagrams come through
	Answered    bool           `json:"answered"`               // the server has sent a datagram, or accepted
	IdleSeconds float64        `json:"idle_seconds,omitempty"` // since a UDP player last sent
}
