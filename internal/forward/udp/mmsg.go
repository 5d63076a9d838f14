package udp

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/meter"
)

// mmsghdr is the kernel's struct of that name.
type mmsghdr struct {
	unix.Msghdr
	size uint32
}

// datagram is the memory that one header points into. A datagram is received
// and sent in place: only its addresses are rewritten.
type datagram struct {
	peer    sockaddr
	control control
	payload unix.Iovec
	buffer  *byte // where a payload is received

	// While it waits to be sent.
	header  mmsghdr
	next    *datagram
	arrived int64 // in Unix nanoseconds
	tally   *meter.Tally
}

// expect makes h receive into d.
func (h *mmsghdr) expect(d *datagram) {
	d.payload.Base = d.buffer
	d.payload.SetLen(maxPayload)
	d.control.clear()
	h.point(d, unix.SizeofSockaddrInet6, int(unsafe.Sizeof(d.control)))
}

func (d *datagram) bytes() []byte { return unsafe.Slice(d.payload.Base, d.payload.Len) }

// prepend puts a header in the headroom, so the payload stays where it is.
func (d *datagram) prepend(header []byte) {
	d.skip(-len(header))
	copy(d.bytes(), header)
}

// skip leaves out the first n bytes.
func (d *datagram) skip(n int) {
	d.payload.Base = (*byte)(unsafe.Add(unsafe.Pointer(d.payload.Base), n))
	d.payload.SetLen(int(d.payload.Len) - n)
}

// address prepares d to be sent to a peer, from source unless that is zero.
func (d *datagram) address(family int, to *endpoint, source *ip) {
	controlLen := 0
	if *source != (ip{}) {
		controlLen = d.control.first().set(source)
	}
	d.header.point(d, d.peer.set(family, to), controlLen)
}

func (h *mmsghdr) point(d *datagram, nameLen uint32, controlLen int) {
	h.Name, h.Namelen = (*byte)(unsafe.Pointer(&d.peer)), nameLen
	h.Iov, h.Iovlen = &d.payload, 1
	h.Control = (*byte)(unsafe.Pointer(&d.control))
	h.SetControllen(controlLen)
}

// Neither call blocks, so both skip the Go scheduler.

func recvmmsg(fd int, hs []mmsghdr) (int, unix.Errno) { return mmsg(unix.SYS_RECVMMSG, fd, hs) }

func sendmmsg(fd int, hs []mmsghdr) (int, unix.Errno) {
	// Where sendto will do, the kernel has two structures fewer to copy in.
	if h := &hs[0]; len(hs) == 1 && h.Controllen == 0 {
		size, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(fd), uintptr(unsafe.Pointer(h.Iov.Base)), uintptr(h.Iov.Len),
			unix.MSG_DONTWAIT, uintptr(unsafe.Pointer(h.Name)), uintptr(h.Namelen))
		h.size = uint32(size)
		return 1, errno
	}
	return mmsg(unix.SYS_SENDMMSG, fd, hs)
}

func mmsg(call uintptr, fd int, hs []mmsghdr) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall6(call, uintptr(fd), uintptr(unsafe.Pointer(&hs[0])), uintptr(len(hs)), unix.MSG_DONTWAIT, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), 0
}
