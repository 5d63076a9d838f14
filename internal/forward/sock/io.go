package sock

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// These are for stream sockets that don't block, so they skip the Go scheduler. b must not be empty.

// Recv is recv(2).
func Recv(fd int, b []byte, flags uintptr) (int, unix.Errno) {
	return Result(unix.RawSyscall6(unix.SYS_RECVFROM,
		uintptr(fd), uintptr(unsafe.Pointer(&b[0])), uintptr(len(b)), flags, 0, 0))
}

// Send is send(2), with no signal if the peer has gone.
func Send(fd int, b []byte) (int, unix.Errno) {
	return Result(unix.RawSyscall6(unix.SYS_SENDTO,
		uintptr(fd), uintptr(unsafe.Pointer(&b[0])), uintptr(len(b)), unix.MSG_NOSIGNAL, 0, 0))
}

// Result is the count of bytes that a raw system call has returned, or 0 and its error.
func Result(n, _ uintptr, errno unix.Errno) (int, unix.Errno) {
	if errno != 0 {
		return 0, errno
	}
	return int(n), 0
}
