package load

import (
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// wakeEarly covers the time that the kernel takes to wake the generator, so that a packet still leaves when it is due.
	wakeEarly = 50 * time.Microsecond

	// spinLimit is how long the generator spins for an answer. It can't for ever, since
	// the contestant may be waiting for a thread of its own on the generator's CPU.
	spinLimit = 100 * time.Microsecond
)

// sleep returns shortly before the next packet is due, or when one arrives.
// The call is raw, so that waking involves no other thread of Go's.
func (d *Datagrams) sleep(due time.Duration) {
	if left := due - wakeEarly - clock(); left > 0 {
		sockets := [...]unix.PollFd{{Fd: int32(d.players.fd), Events: unix.POLLIN}, {Fd: int32(d.servers.fd), Events: unix.POLLIN}}
		timeout := unix.NsecToTimespec(int64(left))
		_, _, _ = unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&sockets)), uintptr(len(sockets)), uintptr(unsafe.Pointer(&timeout)), 0, 0, 0)
	}
}
