package udp

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/sock"
)

// pktinfo is a control message. On the way in it tells which of
// the host's addresses the player dialled, and on the way out it makes the
// reply leave from there. A dual-stack socket receives the IPv6 form for both families.
type pktinfo struct {
	header unix.Cmsghdr
	v6     unix.Inet6Pktinfo
}

func pktinfoOption(family int) sock.Option {
	if family == unix.AF_INET {
		return sock.Option{Level: unix.IPPROTO_IP, Name: unix.IP_PKTINFO, Value: 1}
	}
	return sock.Option{Level: unix.IPPROTO_IPV6, Name: unix.IPV6_RECVPKTINFO, Value: 1}
}

func (p *pktinfo) v4() *unix.Inet4Pktinfo { return (*unix.Inet4Pktinfo)(unsafe.Pointer(&p.v6)) }

func (p *pktinfo) get() ip {
	if p.header.Level == unix.IPPROTO_IP {
		return mapped(p.v4().Spec_dst)
	}
	return p.v6.Addr
}

// set asks for source as a datagram's source, and returns the length used. It
// names no interface, which leaves the way out to the routing table.
func (p *pktinfo) set(source *ip) int {
	size := unix.SizeofInet6Pktinfo
	if source.is4() { // even on a dual-stack socket: the kernel allocates for the longer form
		p.header.Level, p.header.Type = unix.IPPROTO_IP, unix.IP_PKTINFO
		*p.v4() = unix.Inet4Pktinfo{Spec_dst: [4]byte(source[12:])}
		size = unix.SizeofInet4Pktinfo
	} else {
		p.header.Level, p.header.Type = unix.IPPROTO_IPV6, unix.IPV6_PKTINFO
		p.v6 = unix.Inet6Pktinfo{Addr: *source}
	}
	p.header.SetLen(unix.CmsgLen(size))
	return unix.CmsgSpace(size)
}
