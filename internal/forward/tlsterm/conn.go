package tlsterm

import (
	"cmp"
	"crypto/tls"
	"time"

	"gameserver.relay/relay/internal/forward/tcp"
	"gameserver.relay/relay/internal/keypair"
	"gameserver.relay/relay/internal/wire/proxyproto"
)

// readTime bounds the work of one Read. Its size doesn't, since a client can send a record and 16 key updates for each byte.
const readTime = 100 * time.Microsecond

// conn is a tcp.Layer.
type conn struct {
	tls    *tls.Conn
	socket socket
}

func newConn(t *tcp.Transfer, fallback *keypair.Pair, config *tls.Config) *conn {
	c := &conn{socket: socket{fd: t.FD, transfer: t, fallback: fallback}}
	c.tls = tls.Server(&c.socket, config)
	return c
}

// handshake calls wait whenever the socket would block, and gives up if that returns false.
func (c *conn) handshake(wait func() bool) error {
	c.socket.wait = wait
	err := c.tls.Handshake()
	err = cmp.Or(err, c.socket.flush()) // the last flight, or an alert
	c.socket.wait, c.socket.transfer, c.socket.fallback = nil, nil, nil
	return err
}

// Read relies on crypto/tls to keep a partial record when its socket returns a temporary error, as EAGAIN is.
func (c *conn) Read(b []byte, trustShortRead bool) (n int, err error) {
	c.socket.trustShortRead, c.socket.empty = trustShortRead, false
	for start := time.Now(); n < len(b) && err == nil && (n == 0 || time.Since(start) < readTime); {
		var size int
		size, err = c.tls.Read(b[n:])
		n += size
	}
	return n, err
}

func (c *conn) Seal(dst, plaintext []byte) []byte {
	return c.socket.collect(dst, func() {
		_, _ = c.tls.Write(plaintext) // it fails only after a fatal alert, which Read reports
	})
}

func (c *conn) SealEnd(dst []byte) []byte {
	return c.socket.collect(dst, func() { _ = c.tls.CloseWrite() })
}

func (c *conn) Negotiated() proxyproto.TLS {
	state := c.tls.ConnectionState()
	version := "TLSv1.3"
	if state.Version == tls.VersionTLS12 {
		version = "TLSv1.2"
	}
	return proxyproto.TLS{Version: version, ServerName: state.ServerName, ALPN: state.NegotiatedProtocol}
}
