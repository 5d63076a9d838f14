package tlsterm

import (
	"errors"
	"io"
	"net"
	"time"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/sock"
	"gameserver.relay/relay/internal/forward/tcp"
	"gameserver.relay/relay/internal/keypair"
)

// maxUnsent bounds the answers to key updates, which wait for the next bytes from the server.
const maxUnsent = 64 << 10

var errTooManyKeyUpdates = errors.New("the client asks for key updates without end")

// socket is the net.Conn under a tls.Conn. Writes only add to a buffer, since crypto/tls can't resume one that has failed.
type socket struct {
	fd     int
	unsent []byte
	heard  bool // the client has sent something

	// During the handshake.
	transfer *tcp.Transfer
	fallback *keypair.Pair
	wait     func() bool

	// After it.
	trustShortRead, empty bool
}

func (s *socket) Read(b []byte) (int, error) {
	if s.wait == nil {
		return s.read(b)
	}
	if err := s.flush(); err != nil {
		return 0, err
	}
	for {
		if n, err := s.read(b); !errors.Is(err, unix.EAGAIN) {
			return n, err
		}
		if !s.wait() {
			return 0, net.ErrClosed
		}
	}
}

func (s *socket) read(b []byte) (int, error) {
	switch {
	case s.empty:
		return 0, unix.EAGAIN
	case len(s.unsent) > maxUnsent:
		return 0, errTooManyKeyUpdates
	}
	n, errno := sock.Recv(s.fd, b, 0)
	switch {
	case errno != 0:
		return 0, errno
	case n == 0:
		return 0, io.EOF
	}
	s.heard, s.empty = true, s.trustShortRead && n < len(b)
	return n, nil
}

func (s *socket) Write(b []byte) (int, error) {
	s.unsent = append(s.unsent, b...)
	return len(b), nil
}

// flush sends what the handshake has written.
func (s *socket) flush() error {
	for len(s.unsent) > 0 {
		n, errno := sock.Send(s.fd, s.unsent)
		switch s.unsent = s.unsent[n:]; {
		case errno == unix.EAGAIN && !s.wait():
			return net.ErrClosed
		case errno != 0 && errno != unix.EAGAIN:
			return errno
		}
	}
	s.unsent = nil
	return nil
}

// collect appends to dst what is unsent, and what write adds.
func (s *socket) collect(dst []byte, write func()) []byte {
	s.unsent = append(dst, s.unsent...) // dst stands in as the buffer, so that nothing is copied twice
	write()
	dst, s.unsent = s.unsent, nil
	return dst
}

// The descriptor's owner closes it, and has its own timers.

func (*socket) Close() error                     { return nil }
func (*socket) SetDeadline(time.Time) error      { return nil }
func (*socket) SetReadDeadline(time.Time) error  { return nil }
func (*socket) SetWriteDeadline(time.Time) error { return nil }
func (*socket) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (*socket) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
