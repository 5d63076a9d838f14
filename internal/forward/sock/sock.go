// Package sock opens the non-blocking sockets that the data path runs on.
package sock

import (
	"fmt"
	"net/netip"

	"golang.org/x/sys/unix"
)

// Option is an integer socket option.
type Option struct{ Level, Name, Value int }

// Family is the address family of addr. The zero Addr is the dual-stack wildcard.
func Family(addr netip.Addr) int {
	if addr.Is4() {
		return unix.AF_INET
	}
	return unix.AF_INET6
}

// Open returns a new socket with the options set.
func Open(family, kind int, options ...Option) (int, error) {
	fd, err := unix.Socket(family, kind|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	if Scarce(fd) {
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

// Wildcard is the unspecified address of a family.
func Wildcard(family int) netip.Addr {
	if family == unix.AF_INET {
		return netip.IPv4Unspecified()
	}
	return netip.IPv6Unspecified()
}
