// Package proxyproto writes and reads the headers of HAProxy's PROXY protocol.
// It works on bytes, since a worker can't wait in a Reader.
package proxyproto

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strconv"
	"strings"

	"gameserver.relay/relay/internal/route"
)

// Peek bytes are enough to read any header's addresses, and a version 1 header is no longer.
const Peek = 107

const (
	signature1 = "PROXY "
	signature2 = "\r\n\r\n\x00\r\nQUIT\n"
	fixedSize  = len(signature2) + 4

	commandLocal, commandProxy = 0x20, 0x21
	familyIPv4, familyIPv6     = 0x10, 0x20
	stream, datagram           = 0x01, 0x02
)

var errMalformed = errors.New("not a PROXY protocol header")

// Header is a player's address, and the one that the player dialled. They are of
// one family. Both are zero in a header that names nobody, as a health check's.
type Header struct{ Source, Destination netip.AddrPort }

// Append writes h in the given version. It writes nothing for one that the protocol doesn't have.
func (h Header) Append(b []byte, version route.Header, protocol route.Protocol) []byte {
	from, to := h.Source.Addr(), h.Destination.Addr()
	name, kind := "TCP6", byte(familyIPv6|stream)
	if from.Is4() {
		name, kind = "TCP4", familyIPv4|stream
	}
	if protocol == route.UDP {
		kind += datagram - stream
	}
	switch {
	case version == route.V1 && protocol == route.TCP:
		return fmt.Appendf(b, "%s%s %s %s %d %d\r\n", signature1, name, from, to, h.Source.Port(), h.Destination.Port())
	case version == route.V2 || version == route.V2Every:
		b = append(append(b, signature2...), commandProxy, kind)
		b = binary.BigEndian.AppendUint16(b, uint16(2*from.BitLen()/8+4))
		b = append(append(b, from.AsSlice()...), to.AsSlice()...)
		return binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(b, h.Source.Port()), h.Destination.Port())
	}
	return b
}

// Parse reads the header that a stream starts with, in either version. Its size
// can exceed len(b), by bytes that say nothing of addresses. The error is
// io.ErrUnexpectedEOF if b is too short to tell.
func Parse(b []byte) (h Header, size int, err error) {
	startsAs := func(signature string) bool {
		return strings.HasPrefix(signature, string(b[:min(len(b), len(signature))]))
	}
	switch {
	case startsAs(signature1):
		h, size, err = parse1(b)
	case startsAs(signature2):
		h, size, err = parse2(b)
	default:
		err = errMalformed
	}
	// A dual-stack load balancer may give an IPv4 player in the mapped form.
	if from, to := h.Source.Addr().Unmap(), h.Destination.Addr().Unmap(); from.Is4() {
		if !to.Is4() {
			to = netip.IPv4Unspecified()
		}
		h = Header{netip.AddrPortFrom(from, h.Source.Port()), netip.AddrPortFrom(to, h.Destination.Port())}
	}
	return h, size, err
}

func parse1(b []byte) (Header, int, error) {
	line, _, whole := bytes.Cut(b[:min(len(b), Peek)], []byte("\r\n"))
	if !whole && len(b) < Peek {
		return Header{}, 0, io.ErrUnexpectedEOF
	}
	switch f := strings.Split(string(line), " "); {
	case whole && f[1] == "UNKNOWN":
		return Header{}, len(line) + 2, nil
	case whole && len(f) == 6 && (f[1] == "TCP4" || f[1] == "TCP6"):
		h := Header{parseAddress(f[1], f[2], f[4]), parseAddress(f[1], f[3], f[5])}
		if h.Source.IsValid() && h.Destination.IsValid() {
			return h, len(line) + 2, nil
		}
	}
	return Header{}, 0, errMalformed
}

func parseAddress(family, host, port string) netip.AddrPort {
	addr, badAddr := netip.ParseAddr(host)
	number, badPort := strconv.ParseUint(port, 10, 16)
	if badAddr != nil || badPort != nil || addr.Zone() != "" || addr.Is4() != (family == "TCP4") {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(addr, uint16(number))
}

func parse2(b []byte) (Header, int, error) {
	if len(b) < fixedSize {
		return Header{}, 0, io.ErrUnexpectedEOF
	}
	command, family := b[12], b[13]&0xf0
	size, body := fixedSize+int(binary.BigEndian.Uint16(b[14:])), b[fixedSize:]
	width := 4
	if family == familyIPv6 {
		width = 16
	}
	switch {
	case command == commandLocal || command == commandProxy && family != familyIPv4 && family != familyIPv6:
		return Header{}, size, nil
	case command != commandProxy || size < fixedSize+2*width+4:
		return Header{}, 0, errMalformed
	case len(body) < 2*width+4:
		return Header{}, 0, io.ErrUnexpectedEOF
	}
	address := func(i int) netip.AddrPort {
		addr, _ := netip.AddrFromSlice(body[i*width:][:width])
		return netip.AddrPortFrom(addr, binary.BigEndian.Uint16(body[2*width+2*i:]))
	}
	return Header{address(0), address(1)}, size, nil
}
