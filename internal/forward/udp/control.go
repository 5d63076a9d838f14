package udp

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/sock"
)

// control has room for a datagram's control messages. The kernel packs them from
// the start: a timestamp if there is one, and then, on a listener, a pktinfo.
type control struct {
	header unix.Cmsghdr
	times  unix.ScmTimestamping
	second pktinfo
}

// stampOption has the kernel note when each datagram arrives, and show it. The
// offload puts its ticket in the same place.
var stampOption = sock.Option{Level: unix.SOL_SOCKET, Name: unix.SO_TIMESTAMPING, Value: unix.SOF_TIMESTAMPING_RX_SOFTWARE | unix.SOF_TIMESTAMPING_SOFTWARE}

func (c *control) clear() { c.header.Level = 0 }

func (c *control) stamped() bool { return c.header.Level == unix.SOL_SOCKET }

func (c *control) first() *pktinfo { return (*pktinfo)(unsafe.Pointer(c)) }

// local is the address that a datagram on a listener was sent to.
func (c *control) local() ip {
	if c.stamped() {
		return c.second.get()
	}
	return c.first().get()
}

// stamp is in nanoseconds, and 0 if the datagram has none.
func (c *control) stamp() int64 {
	if !c.stamped() {
		return 0
	}
	return c.times.Ts[0].Nano()
}
