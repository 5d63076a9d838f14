package sock

import (
	"net/netip"

	"golang.org/x/sys/unix"
)

// BufferLimits returns how much of a size a UDP socket's buffers are given. It finds
// out by trying, since older kernels don't show the sysctls inside a pod.
func BufferLimits(size int) (receive, send int) {
	granted := func(name int) int {
		fd, err := Open(unix.AF_INET, unix.SOCK_DGRAM, Option{unix.SOL_SOCKET, name, size})
		if err != nil {
			return size // there is nothing to tell
		}
		defer Close(fd)
		doubled, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, name) // the kernel adds as much again for its own use
		return doubled / 2
	}
	return granted(unix.SO_RCVBUF), granted(unix.SO_SNDBUF)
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
