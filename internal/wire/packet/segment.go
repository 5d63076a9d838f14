package packet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"net/netip"
)

const (
	tcpSize       = 20
	tcpChecksumAt = 16

	optionEnd, optionNOP, optionMSS = 0, 1, 2
)

// Flags are those of a TCP header.
type Flags uint8

// The flags that open and end a connection.
const (
	FIN Flags = 0x01
	SYN Flags = 0x02
	RST Flags = 0x04
	ACK Flags = 0x10
)

var errShortHeader = errors.New("the TCP header is cut short")

// Segment is a TCP segment.
type Segment struct {
	IP
	Seq, Ack uint32
	Flags    Flags
	Window   uint16
	Options  []byte // a multiple of 4 bytes, and at most 40
	Data     []byte
}

// ParseSegment copies a segment, but for its ports. intact reports whether its checksum is right,
// or is the partial one that a sender on this host leaves for a network card to finish.
func ParseSegment(ip IP, b []byte) (_ Segment, intact bool, _ error) {
	if len(b) < tcpSize {
		return Segment{}, false, errShortHeader
	}
	size := int(b[12]>>4) * 4
	if size < tcpSize || size > len(b) {
		return Segment{}, false, errShortHeader
	}
	intact = ip.checksum(protocolTCP, b) == 0 || binary.BigEndian.Uint16(b[tcpChecksumAt:]) == ip.pseudoHeaderSum(protocolTCP, len(b))
	return Segment{
		IP: ip, Seq: binary.BigEndian.Uint32(b[4:]), Ack: binary.BigEndian.Uint32(b[8:]), Flags: Flags(b[13]),
		Window: binary.BigEndian.Uint16(b[14:]), Options: bytes.Clone(b[tcpSize:size]), Data: bytes.Clone(b[size:]),
	}, intact, nil
}

// Append appends the segment's packet.
func (s *Segment) Append(b []byte) []byte {
	header := tcpSize + len(s.Options)
	size := header + len(s.Data)
	b = s.IP.append(b, protocolTCP, size)
	b = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(b, s.Seq), s.Ack)
	b = binary.BigEndian.AppendUint16(append(b, byte(header/4)<<4, byte(s.Flags)), s.Window)
	b = append(append(append(b, 0, 0, 0, 0), s.Options...), s.Data...)
	segment := b[len(b)-size:]
	binary.BigEndian.PutUint16(segment[tcpChecksumAt:], s.checksum(protocolTCP, segment))
	return b
}

// Opens reports whether the segment is a connection's first.
func (s *Segment) Opens() bool { return s.Flags&(SYN|ACK|RST) == SYN }

// Refusal is the reset with which a closed port would answer the segment.
func (s *Segment) Refusal() Segment {
	reset := Segment{IP: IP{Source: s.Destination, Destination: s.Source}, Seq: s.Ack, Flags: RST}
	if s.Flags&ACK == 0 {
		reset.Seq, reset.Ack, reset.Flags = 0, s.Seq+1, RST|ACK
	}
	return reset
}

// MSS is the largest segment that fits in an MTU, for an address's family.
func MSS(mtu int, addr netip.Addr) uint16 {
	if addr.Is4() {
		return uint16(min(mtu, math.MaxUint16) - ipv4Size - tcpSize)
	}
	return uint16(min(mtu, math.MaxUint16) - ipv6Size - tcpSize)
}

// ClampMSS lowers the maximum segment size that a SYN offers.
func (s *Segment) ClampMSS(limit uint16) {
	for b := s.Options; len(b) >= 4 && b[0] != optionEnd; {
		switch size := int(b[1]); {
		case b[0] == optionNOP:
			b = b[1:]
		case size < 2 || size > len(b):
			return
		case b[0] == optionMSS && size == 4:
			binary.BigEndian.PutUint16(b[2:], min(binary.BigEndian.Uint16(b[2:]), limit))
			return
		default:
			b = b[size:]
		}
	}
}
