// Package peerproto has the formats that edges send each other.
//
// A link between two edges is a TLS connection and a flow of UDP datagrams. On the
// connection, each side sends a [Hello] and then [Record]s, which announce sessions.
// A datagram is a [Header], an encrypted [Message] with its payload, and a tag.
// All numbers are in network byte order.
package peerproto

import (
	"encoding/binary"
	"net/netip"
)

// Version names these formats in the TLS handshake, by ALPN.
const Version = "relay-peer/1"

// Flow identifies a UDP session on every edge. It lacks the address that the player
// dialled, because behind kube-proxy each edge sees its own Pod's.
type Flow struct {
	Player     [16]byte // IPv4 is in its mapped form
	PlayerPort uint16
	Port       uint16 // the public one
	Member     uint32 // tells the routes of a multiplexed port apart
}

// NewFlow returns a player's flow on a route.
func NewFlow(player netip.AddrPort, port uint16, member string) Flow {
	return Flow{player.Addr().As16(), player.Port(), port, fnv(fnvBasis, member)}
}

// IsHolder reports whether the flow stands for the holder of a ticket, whose session is also claimed by its player's flow.
func (f *Flow) IsHolder() bool { return f.PlayerPort == 0 && f.Member == 0 }

// PlayerAddr is the player's address and port.
func (f *Flow) PlayerAddr() netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom16(f.Player).Unmap(), f.PlayerPort)
}

// Hash mixes the flow with a seed, and is the same on every edge.
func (f *Flow) Hash(seed uint64) uint32 {
	var b [8 + 16 + portsSize]byte
	h := fnv(fnvBasis, f.appendPorts(append(binary.BigEndian.AppendUint64(b[:0], seed), f.Player[:]...)))
	return h ^ h>>16 // FNV's low bits are poorly mixed
}

const portsSize = 8

// appendPorts appends all but the address.
func (f *Flow) appendPorts(b []byte) []byte {
	b = binary.BigEndian.AppendUint16(b, f.PlayerPort)
	b = binary.BigEndian.AppendUint16(b, f.Port)
	return binary.BigEndian.AppendUint32(b, f.Member)
}

func (f *Flow) parsePorts(b []byte) {
	f.PlayerPort, f.Port, f.Member = binary.BigEndian.Uint16(b), binary.BigEndian.Uint16(b[2:]), binary.BigEndian.Uint32(b[4:])
}

const fnvBasis, fnvPrime = 2166136261, 16777619

// fnv is FNV-1a. Package hash/fnv would allocate for each datagram.
func fnv[Bytes string | []byte](h uint32, b Bytes) uint32 {
	for i := range len(b) {
		h = (h ^ uint32(b[i])) * fnvPrime
	}
	return h
}
