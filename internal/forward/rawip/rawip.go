// Package rawip sends whole IP packets, with any source address. It needs the capability NET_RAW.
package rawip

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/sock"
	"gameserver.relay/relay/internal/wire/packet"
)

// Sender has a raw socket for each IP family. It is for one goroutine.
type Sender struct {
	fds    map[int]int // by family
	packet []byte
}

// Open opens the sockets in the calling thread's network namespace.
func Open() (*Sender, error) {
	s := &Sender{fds: map[int]int{}}
	for _, family := range []int{unix.AF_INET, unix.AF_INET6} {
		switch fd, err := Socket(family, unix.IPPROTO_RAW); {
		case err == nil:
			s.fds[family] = fd
		case !errors.Is(err, unix.EAFNOSUPPORT):
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

// Socket opens one raw socket.
func Socket(family, protocol int) (int, error) {
	fd, err := unix.Socket(family, unix.SOCK_RAW|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, protocol)
	if errors.Is(err, unix.EPERM) {
		return -1, fmt.Errorf("it needs the capability NET_RAW: %w", err)
	}
	return fd, err
}

// SendDatagram sends a UDP packet. It isn't fragmented, so a large one must be for this host.
func (s *Sender) SendDatagram(ip packet.IP, payload []byte) error {
	s.packet = packet.AppendDatagram(s.packet[:0], ip, payload)
	return s.send(ip.Destination.Addr())
}

// SendSegment sends a TCP segment.
func (s *Sender) SendSegment(segment packet.Segment) error {
	s.packet = segment.Append(s.packet[:0])
	return s.send(segment.Destination.Addr())
}

func (s *Sender) send(to netip.Addr) error {
	fd, ok := s.fds[sock.Family(to)]
	if !ok {
		return unix.EAFNOSUPPORT
	}
	return unix.Sendto(fd, s.packet, 0, sock.Sockaddr(netip.AddrPortFrom(to, 0)))
}

// Close closes the sockets.
func (s *Sender) Close() { sock.Close(slices.Collect(maps.Values(s.fds))...) }
