// Package sock opens the data path's non-blocking sockets, and reads the host's limits on them.
package sock

import (
	"fmt"
	"net/netip"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/route"
)

// Option is an integer socket option.
type Option struct{ Level, Name, Value int }

// ReceiveTimestamps has the kernel note when each datagram arrives, and pass that on as SCM_TIMESTAMPING.
var ReceiveTimestamps = Option{unix.SOL_SOCKET, unix.SO_TIMESTAMPING, unix.SOF_TIMESTAMPING_RX_SOFTWARE | unix.SOF_TIMESTAMPING_SOFTWARE}

// Family is the address family of addr. The zero Addr is the dual-stack wildcard.
func Family(addr netip.Addr) int {
	if addr.Is4() {
		return unix.AF_INET
	}
	return unix.AF_INET6
}

// Type is the socket type of a protocol.
func Type(p route.Protocol) int {
	if p == route.TCP {
		return unix.SOCK_STREAM
	}
	return unix.SOCK_DGRAM
}

// Open returns a new socket with the options set.
func Open(family, socketType int, options ...Option) (int, error) {
	fd, err := unix.Socket(family, socketType|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	if InReserve(fd) {
		Close(fd)
		return -1, unix.EMFILE
	}
	if err := Set(fd, options...); err != nil {
		Close(fd)
		return -1, err
	}
	return fd, nil
}

// Set sets options on a socket.
func Set(fd int, options ...Option) error {
	for _, o := range options {
		if err := unix.SetsockoptInt(fd, o.Level, o.Name, o.Value); err != nil {
			return fmt.Errorf("set socket option %d at level %d: %w", o.Name, o.Level, err)
		}
	}
	return nil
}

// Close closes descriptors that no loop watches.
func Close(fds ...int) {
	for _, fd := range fds {
		_ = unix.Close(fd) // the descriptor is released whatever close reports
	}
}

// Sockaddr converts an address for bind or connect.
func Sockaddr(a netip.AddrPort) unix.Sockaddr {
	if a.Addr().Is4() {
		return &unix.SockaddrInet4{Addr: a.Addr().As4(), Port: int(a.Port())}
	}
	return &unix.SockaddrInet6{Addr: a.Addr().As16(), Port: int(a.Port())}
}

// AddrPort converts an address from the kernel. An IPv4 one is never mapped.
func AddrPort(sa unix.Sockaddr) netip.AddrPort {
	switch sa := sa.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(sa.Addr), uint16(sa.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(sa.Addr).Unmap(), uint16(sa.Port))
	}
	return netip.AddrPort{}
}

// Local is the address that a socket is bound to.
func Local(fd int) netip.AddrPort {
	sa, _ := unix.Getsockname(fd) // fails only for what isn't a socket
	return AddrPort(sa)
}

// Wildcard is the unspecified address of a family.
func Wildcard(family int) netip.Addr {
	if family == unix.AF_INET {
		return netip.IPv4Unspecified()
	}
	return netip.IPv6Unspecified()
}

// SourceFor returns the address that the routing table gives datagrams for peer,
// or the wildcard if it can't say. It sends nothing.
func SourceFor(peer netip.AddrPort) netip.Addr {
	family := Family(peer.Addr())
	fd, err := Open(family, unix.SOCK_DGRAM)
	if err != nil {
		return Wildcard(family)
	}
	defer Close(fd)
	_ = unix.Connect(fd, Sockaddr(peer)) // a failure leaves the wildcard
	return Local(fd).Addr()
}

// IsLocal reports whether an address is one of this host's.
func IsLocal(addr netip.Addr) bool { return SourceFor(netip.AddrPortFrom(addr, 1)) == addr }
