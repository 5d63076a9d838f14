package udp

import (
	"encoding/binary"
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ip is an IPv6 address, or an IPv4 one in its mapped form.
type ip [16]byte

func (a *ip) is4() bool { return [12]byte(a[:]) == [12]byte{10: 0xff, 11: 0xff} }

func (a *ip) addr() netip.Addr { return netip.AddrFrom16(*a).Unmap() }

// endpoint is a peer's address. Unlike netip.AddrPort it holds no pointer and
// no padding, so a map hashes it in one step.
type endpoint struct {
	ip    ip
	port  uint32
	scope uint32 // the interface, for a link-local IPv6 address
}

func endpointOf(a netip.AddrPort) endpoint {
	return endpoint{ip: a.Addr().As16(), port: uint32(a.Port())}
}

func (e *endpoint) addrPort() netip.AddrPort {
	return netip.AddrPortFrom(e.ip.addr(), uint16(e.port))
}

func mapped(v4 [4]byte) ip { return ip{10: 0xff, 11: 0xff, 12: v4[0], 13: v4[1], 14: v4[2], 15: v4[3]} }

// sockaddr has room for the kernel's form of either family.
type sockaddr struct{ v6 unix.RawSockaddrInet6 }

func (s *sockaddr) v4() *unix.RawSockaddrInet4 { return (*unix.RawSockaddrInet4)(unsafe.Pointer(s)) }

// port is at the same offset in both families, in network byte order.
func (s *sockaddr) port() []byte { return (*[2]byte)(unsafe.Pointer(&s.v6.Port))[:] }

func (s *sockaddr) get() endpoint {
	port := uint32(binary.BigEndian.Uint16(s.port()))
	if s.v6.Family == unix.AF_INET {
		return endpoint{ip: mapped(s.v4().Addr), port: port}
	}
	return endpoint{ip: s.v6.Addr, port: port, scope: s.v6.Scope_id}
}

// set stores e for a socket of the given family, and returns the length used.
func (s *sockaddr) set(family int, e *endpoint) uint32 {
	size := uint32(unix.SizeofSockaddrInet6)
	if family == unix.AF_INET {
		*s.v4() = unix.RawSockaddrInet4{Family: unix.AF_INET, Addr: [4]byte(e.ip[12:])}
		size = unix.SizeofSockaddrInet4
	} else {
		s.v6 = unix.RawSockaddrInet6{Family: unix.AF_INET6, Addr: e.ip, Scope_id: e.scope}
	}
	binary.BigEndian.PutUint16(s.port(), uint16(e.port))
	return size
}
