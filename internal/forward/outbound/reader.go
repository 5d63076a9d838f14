package outbound

import (
	"cmp"
	"encoding/binary"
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

// reader is a raw socket, which gets a copy of each UDP datagram that is delivered over loopback, whole and whatever its destination.
type reader struct {
	capture    *Capture
	fd, family int
}

func (c *Capture) openReader(family int) error {
	if c.readers[family] != nil {
		return nil
	}
	r := &reader{capture: c, family: family}
	err := c.pod.Namespace.Do(func() (err error) {
		r.fd, err = rawip.Socket(family, unix.IPPROTO_UDP)
		return err
	})
	if err != nil {
		return err
	}
	err = cmp.Or(sock.Set(r.fd, sock.Option{Level: unix.SOL_SOCKET, Name: unix.SO_BINDTOIFINDEX, Value: loopbackIndex}),
		mmsg.ReceiveDestination(r.fd, family), c.pod.Loop.Watch(r.fd, unix.EPOLLIN, r))
	if err != nil {
		c.pod.Loop.Close(r.fd)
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
