// Package packet writes whole IP packets for raw sockets, and reads TCP segments.
package packet

import (
	"cmp"
	"encoding/binary"
	"net/netip"
)

const (
	protocolTCP, protocolUDP = 6, 17
	hopLimit                 = 64

	ipv4Size, ipv6Size = 20, 40
	udpSize            = 8
	udpChecksumAt      = 6
)

// IP is what a packet's IP header says. Both addresses must be of one family.
type IP struct {
	Source, Destination netip.AddrPort
	TOS                 uint8
}

// AppendDatagram appends a UDP packet, whose payload must fit in one.
func AppendDatagram(b []byte, ip IP, payload []byte) []byte {
	size := udpSize + len(payload)
	b = ip.append(b, protocolUDP, size)
	b = binary.BigEndian.AppendUint16(b, uint16(size))
	b = append(append(b, 0, 0), payload...)
	datagram := b[len(b)-size:]
	binary.BigEndian.PutUint16(datagram[udpChecksumAt:], cmp.Or(ip.checksum(protocolUDP, datagram), 0xffff)) // 0 would mean that there is none
	return b
}

// append writes the IP header, and the ports with which size bytes of UDP or TCP start.
func (ip *IP) append(b []byte, protocol uint8, size int) []byte {
	source, destination := ip.Source.Addr().AsSlice(), ip.Destination.Addr().AsSlice()
	if ip.Source.Addr().Is4() {
		b = binary.BigEndian.AppendUint16(append(b, 4<<4|ipv4Size/4, ip.TOS), uint16(ipv4Size+size))
		b = append(b, 0, 0, 0, 0, hopLimit, protocol, 0, 0) // the kernel fills in the ID and the checksum
	} else {
		b = binary.BigEndian.AppendUint32(b, 6<<28|uint32(ip.TOS)<<20)
		b = append(binary.BigEndian.AppendUint16(b, uint16(size)), protocol, hopLimit)
	}
	b = append(append(b, source...), destination...)
	return binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(b, ip.Source.Port()), ip.Destination.Port())
}

// checksum is that of RFC 1071, over the pseudo-header and the transport's bytes.
func (ip *IP) checksum(protocol uint8, transport []byte) uint16 {
	return ^sum(uint64(ip.pseudoHeaderSum(protocol, len(transport))), transport)
}

func (ip *IP) pseudoHeaderSum(protocol uint8, size int) uint16 {
	return sum(uint64(protocol)+uint64(size)+uint64(sum(0, ip.Source.Addr().AsSlice())), ip.Destination.Addr().AsSlice())
}

// sum is the ones' complement sum of a total and b's 16-bit words.
func sum(total uint64, b []byte) uint16 {
	for ; len(b) >= 2; b = b[2:] {
		total += uint64(binary.BigEndian.Uint16(b))
	}
	if len(b) == 1 {
		total += uint64(b[0]) << 8
	}
	for total > 0xffff {
		total = total>>16 + total&0xffff
	}
	return uint16(total)
}
