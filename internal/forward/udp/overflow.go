package udp

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/meter"
)

// backlogBytes in one read are a sign of a long queue, as is a full read. A
// queue that has overflowed always gives one of the two as it drains, so quiet
// sockets are never asked for their drops.
const backlogBytes = 16 << 10

// countOverflow counts what the kernel has dropped from s since the last call.
func (s *socket) countOverflow(c *meter.Counters) {
	if total, ok := kernelDrops(s.fd); ok {
		meter.Account{Counters: c, Tally: s.tally}.Dropped(meter.ReceiveOverflow, uint64(total-s.overflow))
		s.overflow = total
	}
}

// kernelDrops uses SO_MEMINFO. SO_RXQ_OVFL would report a drop only along with
// a later datagram, and the end of a burst has none.
func kernelDrops(fd int) (uint32, bool) {
	var info [unix.SK_MEMINFO_VARS]uint32
	size := uint32(unsafe.Sizeof(info))
	_, _, errno := unix.RawSyscall6(unix.SYS_GETSOCKOPT, uintptr(fd), unix.SOL_SOCKET, unix.SO_MEMINFO,
		uintptr(unsafe.Pointer(&info)), uintptr(unsafe.Pointer(&size)), 0)
	return info[unix.SK_MEMINFO_DROPS], errno == 0
}
