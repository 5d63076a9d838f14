// Package encap writes and verifies the encapsulation header, in which an edge
// tells a sidecar the player's address. It starts each datagram and each
// connection. In network byte order:
//
//	1        format: 0x14 for an IPv4 player, 0x16 for an IPv6 one. The 1 is the version.
//	2        the game's port
//	2        the player's port
//	4        a random sender ID in 20 bits, and a 12-bit nonce that tells equal datagrams apart
//	4        Unix time in milliseconds, its low 32 bits
//	4 or 16  the player's address
//	12       the tag: the start of an HMAC-SHA256
//
// The HMAC covers the protocol, the Pod's address, the fields above, and a
// datagram's payload. So a header is valid only with the payload that it came
// with, and a [ReplayFilter] accepts it only once.
package encap

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"net/netip"

	"gameserver.relay/relay/internal/route"
)

const (
	formatIPv4, formatIPv6 = 0x14, 0x16

	fixedSize = 13
	tagSize   = 12
	nonceBits = 12

	// MaxSize is that of a header for an IPv6 player.
	MaxSize = fixedSize + 16 + tagSize
)

// Header is a header that has been verified.
type Header struct {
	Player netip.AddrPort
	Game   netip.AddrPort // on the Pod's address that the edge sent to
	Sender uint32
	Time   uint32
	tag    uint64 // its first 8 bytes
}

// After reports whether h was written after o, by the same sender.
func (h *Header) After(o *Header) bool { return before(o.Time, h.Time) }

// before compares two times of one clock, which wraps.
func before(a, b uint32) bool { return int32(a-b) < 0 }

// Tag tells the header from all others.
func (h *Header) Tag() uint64 { return h.tag }

// TagOf returns the Tag of a header that has been written.
func TagOf(header []byte) uint64 { return binary.BigEndian.Uint64(header[len(header)-tagSize:]) }

// authenticator computes tags for one key and protocol.
type authenticator struct {
	mac hash.Hash

	// These are fields because what goes into a hash.Hash escapes to the heap.
	pseudoHeader [1 + 16]byte // the protocol and the Pod's address
	sum          [sha256.Size]byte
}

func newAuthenticator(key Key, protocol route.Protocol) *authenticator {
	return &authenticator{mac: hmac.New(sha256.New, []byte(key)), pseudoHeader: [1 + 16]byte{byte(protocol)}}
}

// tag's result is valid until the next call.
func (a *authenticator) tag(pod netip.Addr, fields, payload []byte) []byte {
	*(*[16]byte)(a.pseudoHeader[1:]) = pod.As16()
	a.mac.Reset()
	a.mac.Write(a.pseudoHeader[:])
	a.mac.Write(fields)
	a.mac.Write(payload)
	return a.mac.Sum(a.sum[:0])[:tagSize]
}
