package tcp

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/sock"
)

// None of these calls blocks, so they skip the Go scheduler.

func splice(from, to, size int) (int, unix.Errno) {
	return sock.Result(unix.RawSyscall6(unix.SYS_SPLICE,
		uintptr(from), 0, uintptr(to), 0, uintptr(size), unix.SPLICE_F_MOVE|unix.SPLICE_F_NONBLOCK))
}

// savedSYN returns the IP and TCP headers that opened an accepted socket, in b. It works once.
func savedSYN(fd int, b []byte) []byte {
	size := uint32(len(b))
	_, _, errno := unix.RawSyscall6(unix.SYS_GETSOCKOPT,
		uintptr(fd), unix.IPPROTO_TCP, unix.TCP_SAVED_SYN, uintptr(unsafe.Pointer(&b[0])), uintptr(unsafe.Pointer(&size)), 0)
	if errno != 0 {
		return nil
	}
	return b[:size]
}

// disconnect resets a connection, whoever else has a descriptor for it.
func disconnect(fd int) {
	unspecified := unix.RawSockaddr{Family: unix.AF_UNSPEC}
	_, _, _ = unix.RawSyscall(unix.SYS_CONNECT, uintptr(fd), uintptr(unsafe.Pointer(&unspecified)), unsafe.Sizeof(unspecified))
}
