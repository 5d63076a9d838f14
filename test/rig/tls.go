package rig

import (
	"crypto/tls"
	"io"
	"os"
	"time"

	"github.com/stretchr/testify/require"
)

// TLS is a client's end of a connection that a test drives by hand.
type TLS struct {
	*tls.Conn
	Raw *TCP
}

// TryTLS makes a handshake on the connection.
func (c *TCP) TryTLS(config *tls.Config) (*TLS, error) {
	conn := tls.Client(c.TCPConn, config)
	require.NoError(c.t, conn.SetDeadline(Deadline()))
	return &TLS{conn, c}, conn.Handshake()
}

// TLS requires a handshake to succeed.
func (c *TCP) TLS(config *tls.Config) *TLS {
	c.t.Helper()
	return Must(c.TryTLS(config))(c.t)
}

// Send writes text.
func (c *TLS) Send(text string) {
	c.Raw.t.Helper()
	require.NoError(c.Raw.t, c.SetWriteDeadline(Deadline()))
	Must(io.WriteString(c, text))(c.Raw.t)
}

// Expect requires the next bytes to be text.
func (c *TLS) Expect(text string) {
	t, got := c.Raw.t, make([]byte, len(text))
	t.Helper()
	require.NoError(t, c.SetReadDeadline(Deadline()))
	Must(io.ReadFull(c, got))(t)
	if string(got) != text {
		t.Fatalf("got %.40q, and not %.40q", got, text)
	}
}

// Exchange passes text from c to a server that has no TLS, and back.
func (c *TLS) Exchange(server *TCP, text string) {
	c.Raw.t.Helper()
	c.Send(text)
	server.Expect(text)
	server.Send(text)
	c.Expect(text)
}

// Rest reads until the connection ends. The error is nil for a clean end.
func (c *TLS) Rest() (string, error) {
	c.Raw.t.Helper()
	require.NoError(c.Raw.t, c.SetReadDeadline(time.Now().Add(Patience)))
	rest, err := io.ReadAll(c)
	require.NotErrorIs(c.Raw.t, err, os.ErrDeadlineExceeded, "the connection didn't end")
	return string(rest), err
}
