package main

import (
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/sock"
	"gameserver.relay/relay/test/netns"
)

// field is the UDP sockets of the players and the servers. One thread polls
// them all and never sleeps, so no wake-up of its own is in a round trip.
type field struct {
	epoll            int
	players, servers []int
	events           [64]unix.EpollEvent
	buffer           [2048]byte
}

const isServer = 1 // in an event's Pad

func newField(l *lab, players, servers int) (f *field, err error) {
	f = &field{}
	if f.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return nil, err
	}
	anywhere := func(int) netip.AddrPort { return netip.AddrPortFrom(netip.IPv4Unspecified(), 0) }
	if err = f.open(l.servers, &f.servers, servers, isServer, serverAddr); err == nil {
		err = f.open(l.players, &f.players, players, 0, anywhere)
	}
	if err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *field) open(host *netns.Host, fds *[]int, n int, role int32, addr func(int) netip.AddrPort) error {
	return host.Do(func() error {
		for i := range n {
			fd, err := sock.Open(unix.AF_INET, unix.SOCK_DGRAM, sock.Option{Level: unix.SOL_SOCKET, Name: unix.SO_RCVBUF, Value: 4 << 20})
			if err != nil {
				return err
			}
			*fds = append(*fds, fd)
			if err := unix.Bind(fd, sock.Sockaddr(addr(i))); err != nil {
				return err
			}
			if err := unix.EpollCtl(f.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(fd), Pad: role}); err != nil {
				return err
			}
		}
		return nil
	})
}

func (f *field) close() {
	sock.Close(f.players...)
	sock.Close(f.servers...)
	sock.Close(f.epoll)
}

// poll has the servers echo what they have received, and gives heard what the
// players have. It reports whether there was anything.
func (f *field) poll(heard func(packet []byte)) bool {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(f.epoll), uintptr(unsafe.Pointer(&f.events)), uintptr(len(f.events)), 0, 0, 0)
	if errno != 0 {
		return false
	}
	for _, e := range f.events[:n] {
		var from unix.RawSockaddrInet4
		fromLen := uint32(unix.SizeofSockaddrInet4)
		size, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(e.Fd), uintptr(unsafe.Pointer(&f.buffer)), uintptr(len(f.buffer)), 0,
			uintptr(unsafe.Pointer(&from)), uintptr(unsafe.Pointer(&fromLen)))
		switch {
		case errno != 0:
		case e.Pad == isServer:
			sendTo(int(e.Fd), f.buffer[:size], &from)
		default:
			heard(f.buffer[:size])
		}
	}
	return n > 0
}

// sendTo ignores errors, which then count as loss.
func sendTo(fd int, packet []byte, to *unix.RawSockaddrInet4) {
	_, _, _ = unix.RawSyscall6(unix.SYS_SENDTO, uintptr(fd), uintptr(unsafe.Pointer(&packet[0])), uintptr(len(packet)), 0,
		uintptr(unsafe.Pointer(to)), unix.SizeofSockaddrInet4)
}

func rawAddr(a netip.AddrPort) *unix.RawSockaddrInet4 {
	raw := &unix.RawSockaddrInet4{Family: unix.AF_INET, Addr: a.Addr().As4()}
	*(*[2]byte)(unsafe.Pointer(&raw.Port)) = [2]byte{byte(a.Port() >> 8), byte(a.Port())}
	return raw
}
