package capture

import (
	"cmp"
	"encoding/binary"
	"math"
	"net/netip"
	"sync"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/mmsg"
	"gameserver.relay/relay/internal/forward/rawip"
	"gameserver.relay/relay/internal/forward/sock"
)

const (
	readLimit     = 16
	loopbackIndex = 1
	udpHeaderSize = 8
)

var buffers = sync.Pool{New: func() any { return new([1 << 16]byte) }}

// reader is a raw socket, which gets a copy of each UDP datagram that is delivered over loopback from a captured port, whole and whatever its destination.
type reader struct {
	capture    *Capture
	fd, family int
}

// updateReaders has each family's reader follow the captured ports, and closes one that has none.
func (c *Capture) updateReaders() (err error) {
	for _, family := range []int{unix.AF_INET, unix.AF_INET6} {
		var ports []uint16
		for game := range c.ports {
			if sock.Family(game.Addr()) == family {
				ports = append(ports, game.Port())
			}
		}
		if r := c.readers[family]; len(ports) == 0 && r != nil {
			c.options.Loop.Close(r.fd)
			delete(c.readers, family)
		} else if len(ports) > 0 {
			if err = cmp.Or(err, c.openReader(family)); err == nil {
				err = c.readers[family].filter(ports)
			}
		}
	}
	return err
}

// filter keeps the rest of the Pod's loopback traffic from the worker.
func (r *reader) filter(sourcePorts []uint16) error {
	program := []unix.SockFilter{{Code: unix.BPF_LDX | unix.BPF_IMM}, {Code: unix.BPF_LD | unix.BPF_H | unix.BPF_IND}}
	if r.family == unix.AF_INET {
		program[0].Code = unix.BPF_LDX | unix.BPF_B | unix.BPF_MSH // the size of the IP header
	}
	for i, port := range sourcePorts {
		program = append(program, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ, K: uint32(port), Jt: uint8(len(sourcePorts) - i)})
	}
	program = append(program, unix.SockFilter{Code: unix.BPF_RET}, unix.SockFilter{Code: unix.BPF_RET, K: math.MaxUint32})
	return unix.SetsockoptSockFprog(r.fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]})
}

func (c *Capture) openReader(family int) error {
	if c.readers[family] != nil {
		return nil
	}
	r := &reader{capture: c, family: family}
	err := c.options.Namespace.Do(func() (err error) {
		r.fd, err = rawip.Socket(family, unix.IPPROTO_UDP)
		return err
	})
	if err != nil {
		return err
	}
	err = cmp.Or(sock.Set(r.fd, sock.Option{Level: unix.SOL_SOCKET, Name: unix.SO_BINDTOIFINDEX, Value: loopbackIndex}),
		mmsg.ReceiveDestination(r.fd, family), c.options.Loop.Watch(r.fd, unix.EPOLLIN, r))
	if err != nil {
		c.options.Loop.Close(r.fd)
		return err
	}
	c.readers[family] = r
	return nil
}

// Ready reads datagrams. The kernel has made and checked their headers.
func (r *reader) Ready(uint32) {
	buffer, control := buffers.Get().(*[1 << 16]byte), make([]byte, unix.CmsgSpace(unix.SizeofInet6Pktinfo))
	defer buffers.Put(buffer)
	for range readLimit {
		n, controlSize, _, sender, err := unix.Recvmsg(r.fd, buffer[:], control, 0)
		if err != nil {
			return
		}
		if to, datagram := r.split(buffer[:n], control[:controlSize]); len(datagram) >= udpHeaderSize {
			r.capture.captured(netip.AddrPortFrom(sock.AddrPort(sender).Addr(), binary.BigEndian.Uint16(datagram)),
				netip.AddrPortFrom(to, binary.BigEndian.Uint16(datagram[2:])), datagram[udpHeaderSize:])
		}
	}
}

// split returns a packet's destination, and what follows its IP header. Only IPv4's header is part of what is read.
func (r *reader) split(b, control []byte) (netip.Addr, []byte) {
	if r.family == unix.AF_INET {
		return netip.AddrFrom4([4]byte(b[16:])), b[b[0]&0xf*4:]
	}
	if len(control) < unix.CmsgLen(unix.SizeofInet6Pktinfo) {
		return netip.Addr{}, nil
	}
	return netip.AddrFrom16([16]byte(control[unix.CmsgLen(0):])), b
}
