package rig

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// TCP is one end of a connection that a test drives by hand.
type TCP struct {
	*net.TCPConn
	t *testing.T
}

// TCPServer is a listener that a test accepts from by hand.
type TCPServer struct {
	*net.TCPListener
	t *testing.T
}

// ListenTCP listens on addr until the test ends.
func ListenTCP(t *testing.T, addr string) *TCPServer {
	t.Helper()
	l := Must(net.ListenTCP("tcp", net.TCPAddrFromAddrPort(Addr(addr))))(t)
	t.Cleanup(func() { _ = l.Close() })
	return &TCPServer{l, t}
}

// Dial connects to addr until the test ends.
func Dial(t *testing.T, addr string) *TCP {
	t.Helper()
	return adopt(t, Must(net.DialTimeout("tcp", addr, Patience))(t).(*net.TCPConn))
}

// DialFrom is Dial from a given address.
func DialFrom(t *testing.T, from, addr string) *TCP {
	t.Helper()
	dialer := net.Dialer{Timeout: Patience, LocalAddr: net.TCPAddrFromAddrPort(Addr(from))}
	return adopt(t, Must(dialer.Dial("tcp", addr))(t).(*net.TCPConn))
}

// TryDialFrom is DialFrom for a connection that may be reset before the dial returns. It is then nil.
func TryDialFrom(t *testing.T, from, addr string) *TCP {
	t.Helper()
	dialer := net.Dialer{Timeout: Patience, LocalAddr: net.TCPAddrFromAddrPort(Addr(from))}
	conn, err := dialer.Dial("tcp", addr)
	if errors.Is(err, syscall.ECONNRESET) {
		return nil
	}
	return adopt(t, Must(conn, err)(t).(*net.TCPConn))
}

// Next accepts a connection.
func (s *TCPServer) Next() *TCP {
	s.t.Helper()
	require.NoError(s.t, s.SetDeadline(time.Now().Add(Patience)))
	return adopt(s.t, Must(s.AcceptTCP())(s.t))
}

// Connect returns both ends of a connection to s through endpoint.
func (s *TCPServer) Connect(endpoint string) (player, server *TCP) {
	s.t.Helper()
	return Dial(s.t, endpoint), s.Next()
}

func adopt(t *testing.T, conn *net.TCPConn) *TCP {
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetKeepAlive(false))
	return &TCP{conn, t}
}

// Send writes text.
func (c *TCP) Send(text string) {
	c.t.Helper()
	require.NoError(c.t, c.SetWriteDeadline(time.Now().Add(Patience)))
	Must(io.WriteString(c, text))(c.t)
}

// Expect requires the next bytes to be text.
func (c *TCP) Expect(text string) {
	c.t.Helper()
	got := make([]byte, len(text))
	require.NoError(c.t, c.SetReadDeadline(time.Now().Add(Patience)))
	Must(io.ReadFull(c, got))(c.t)
	if string(got) != text {
		c.t.Fatalf("got %.40q, and not %.40q", got, text)
	}
}

// Exchange passes text from c to peer, and back.
func (c *TCP) Exchange(peer *TCP, text string) {
	c.t.Helper()
	c.Send(text)
	peer.Expect(text)
	peer.Send(text)
	c.Expect(text)
}

// Rest reads until the connection ends. The error is nil for a clean end.
func (c *TCP) Rest() (string, error) {
	c.t.Helper()
	require.NoError(c.t, c.SetReadDeadline(time.Now().Add(Patience)))
	rest, err := io.ReadAll(c)
	require.NotErrorIs(c.t, err, os.ErrDeadlineExceeded, "the connection didn't end")
	return string(rest), err
}

// Refused reports whether a connection to addr fails, or is reset before any byte comes.
func Refused(t *testing.T, addr string) bool {
	t.Helper()
	conn, err := net.DialTimeout("tcp", addr, Patience)
	if err != nil {
		require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
		return true
	}
	rest, err := adopt(t, conn.(*net.TCPConn)).Rest()
	return rest == "" && err != nil
}
