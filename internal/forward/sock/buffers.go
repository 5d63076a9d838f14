package sock

import "golang.org/x/sys/unix"

// BufferLimits returns how much of a size a UDP socket's buffers are given. It finds
// out by trying, since older kernels don't show the sysctls inside a pod.
func BufferLimits(size int) (receive, send int) {
	granted := func(name int) int {
		fd, err := Open(unix.AF_INET, unix.SOCK_DGRAM, Option{unix.SOL_SOCKET, name, size})
		if err != nil {
			return size // there is nothing to tell
		}
		defer Close(fd)
		doubled, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, name) // the kernel adds as much again for its own use
		return doubled / 2
	}
	return granted(unix.SO_RCVBUF), granted(unix.SO_SNDBUF)
}
