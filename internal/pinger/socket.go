package pinger

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"time"

	"golang.org/x/net/icmp"
	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"
	"golang.org/x/sys/unix"
)

// maxReads bounds the work of one tick, whatever a backend sends.
const maxReads = 256

var errBusy = errors.New("the socket's send buffer is full")

// family is what differs between ICMP and ICMPv6.
type family struct {
	domain         int
	request, reply icmp.Type
}

var families = [...]family{
	{unix.AF_INET, ipv4.ICMPTypeEcho, ipv4.ICMPTypeEchoReply},
	{unix.AF_INET6, ipv6.ICMPTypeEchoRequest, ipv6.ICMPTypeEchoReply},
}

// sockets has a ping socket for each family, opened on first use. Those need no privilege, and get only the
// answers to their own requests. Nothing waits on them: the kernel notes when each answer has arrived.
type sockets struct {
	fd   [len(families)]int
	open [len(families)]bool
}

type reply struct {
	from netip.Addr
	seq  uint16
	at   time.Time
}

// send returns the time just before the request left.
func (s *sockets) send(to netip.Addr, seq uint16) (sentAt time.Time, err error) {
	i, address := 1, unix.Sockaddr(&unix.SockaddrInet6{Addr: to.As16()})
	if to.Is4() {
		i, address = 0, &unix.SockaddrInet4{Addr: to.As4()}
	}
	if !s.open[i] {
		if s.fd[i], err = families[i].open(); err != nil {
			return sentAt, err
		}
		s.open[i] = true
	}
	request, _ := (&icmp.Message{Type: families[i].request, Body: &icmp.Echo{Seq: int(seq)}}).Marshal(nil) // an echo can't fail
	sentAt = time.Now()
	switch err := unix.Sendto(s.fd[i], request, 0, address); {
	case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.ENOBUFS):
		return sentAt, errBusy
	case err != nil:
		return sentAt, fmt.Errorf("the edge can't send it a ping: %w", err)
	}
	return sentAt, nil
}

func (f family) open() (int, error) {
	fd, err := unix.Socket(f.domain, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, f.request.Protocol())
	if errors.Is(err, unix.EACCES) {
		return -1, fmt.Errorf("the edge may not send pings, since the sysctl net.ipv4.ping_group_range doesn't include its group, %d", os.Getegid())
	}
	if err == nil {
		if err = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TIMESTAMPNS_NEW, 1); err == nil {
			return fd, nil
		}
		_ = unix.Close(fd)
	}
	return -1, fmt.Errorf("the edge can't open a ping socket: %w", err)
}

// replies yields the answers that are waiting.
func (s *sockets) replies(yield func(reply) bool) {
	var payload, control [64]byte
	for i, f := range families {
		for reads := 0; s.open[i] && reads < maxReads; reads++ {
			n, controlLen, _, from, err := unix.Recvmsg(s.fd[i], payload[:], control[:], 0)
			if err != nil {
				break
			}
			m, err := icmp.ParseMessage(f.reply.Protocol(), payload[:n])
			if err != nil || m.Type != f.reply {
				continue
			}
			if echo, ok := m.Body.(*icmp.Echo); ok && !yield(reply{addrOf(from), uint16(echo.Seq), timestampOf(control[:controlLen])}) {
				return
			}
		}
	}
}

func addrOf(a unix.Sockaddr) netip.Addr {
	switch a := a.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrFrom4(a.Addr)
	case *unix.SockaddrInet6:
		return netip.AddrFrom16(a.Addr)
	}
	return netip.Addr{}
}

// timestampOf reads the socket's only control message, which has 64-bit seconds and nanoseconds on every architecture.
func timestampOf(control []byte) time.Time {
	messages, _ := unix.ParseSocketControlMessage(control)
	if len(messages) == 0 || len(messages[0].Data) < 16 {
		return time.Now()
	}
	data := messages[0].Data
	return time.Unix(int64(binary.NativeEndian.Uint64(data)), int64(binary.NativeEndian.Uint64(data[8:])))
}

func (s *sockets) close() {
	for i, fd := range s.fd {
		if s.open[i] {
			_ = unix.Close(fd)
		}
	}
	*s = sockets{}
}
