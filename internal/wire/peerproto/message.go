package peerproto

import (
	"encoding/binary"
	"net/netip"
)

// Kind is what a datagram is for.
type Kind uint8

// The kinds that the edge which has dialled sends, each followed by its answers.
// Only ToPlayer can be larger than what it answers.
const (
	ToServer Kind = iota // the payload is from the player of a session that the receiver owns
	Open                 // the same, and the receiver is asked to open the session if it has none
	ToPlayer             // the payload is from the server
	Return               // the sender has no such session, and gives the payload back
	Redirect             // it gives the payload back, to be sent to another of its workers

	Ping // the payload is a Heartbeat
	Pong

	Tail // either way: the payload is the end of the next datagram's, which has HasTail

	Roam // like Open, for a ticket's hello whose address the sender has checked
	kinds
)

const (
	// MaxMessageSize is that of an Open for an IPv6 player.
	MaxMessageSize = 2 + portsSize + 2*16

	// MaxPayload fits in a UDP datagram over IPv4, whatever the message.
	MaxPayload = 65507 - HeaderSize - MaxMessageSize - TagSize

	// TailSize bytes of a larger payload are sent ahead of it, as a Tail.
	TailSize = 128
)

const (
	fragmentationMask = 0x03
	flagIPv6          = 0x04
	flagTail          = 0x08
)

// Message says what to do with a datagram's payload:
//
//	1        kind
//	1        flags: Fragmentation in the lowest two bits, then IPv6, then HasTail
//	8        the flow's two ports and member
//	4 or 16  the player's address
//	4 or 16  Local, for Open and Roam
//	2        Worker, for Redirect
type Message struct {
	Kind          Kind
	Fragmentation uint8 // how the payload may be fragmented when it leaves the edges
	HasTail       bool
	Flow          Flow
	Local         [16]byte // the address that the player dialled, of the same family
	Worker        uint16
}

// Append appends the message to b.
func (m *Message) Append(b []byte) []byte {
	flags, start := m.Fragmentation&fragmentationMask, 12
	if !netip.AddrFrom16(m.Flow.Player).Is4In6() {
		flags, start = flags|flagIPv6, 0
	}
	if m.HasTail {
		flags |= flagTail
	}
	b = append(m.Flow.appendPorts(append(b, byte(m.Kind), flags)), m.Flow.Player[start:]...)
	switch m.Kind {
	case Open, Roam:
		b = append(b, m.Local[start:]...)
	case Redirect:
		b = binary.BigEndian.AppendUint16(b, m.Worker)
	}
	return b
}

// ParseMessage reads the message at the start of b, and returns its size. That is 0 if b has none.
func ParseMessage(b []byte) (m Message, size int) {
	const fixedSize = 2 + portsSize
	if len(b) < fixedSize || Kind(b[0]) >= kinds {
		return Message{}, 0
	}
	m.Kind, m.Fragmentation, m.HasTail = Kind(b[0]), b[1]&fragmentationMask, b[1]&flagTail != 0
	m.Flow.parsePorts(b[2:])
	addrSize := 4
	if b[1]&flagIPv6 != 0 {
		addrSize = 16
	}
	size = fixedSize + addrSize
	switch rest := len(b) - size; {
	case rest < 0, m.Kind.hasLocal() && rest < addrSize, m.Kind == Redirect && rest < 2:
		return Message{}, 0
	case m.Kind.hasLocal():
		m.Local, size = as16(b[size:][:addrSize]), size+addrSize
	case m.Kind == Redirect:
		m.Worker, size = binary.BigEndian.Uint16(b[size:]), size+2
	}
	m.Flow.Player = as16(b[fixedSize:][:addrSize])
	return m, size
}

func (k Kind) hasLocal() bool { return k == Open || k == Roam }

func as16(b []byte) [16]byte {
	addr, _ := netip.AddrFromSlice(b)
	return addr.As16()
}
