package check

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/tool/probe"
)

const (
	// udpAttempts is how often a silent UDP port is tried, so that one lost datagram decides nothing.
	udpAttempts = 3

	defaultPayload = "relay check\n"

	// minJoinTimeout allows for a lost hello in each of two round trips.
	minJoinTimeout = time.Second

	// closeTimeout is how long a game has to close its end of a connection.
	closeTimeout = time.Second
)

// probeResult is what this machine saw when it probed an endpoint.
type probeResult struct {
	discovery.Endpoint
	conn     net.Conn // nil if the dial failed
	from     netip.AddrPort
	answered bool
	took     time.Duration
	err      error // nil if it was answered, or timed out waiting for an answer

	handshake *handshake           // nil unless the route ends TLS
	tls       *tls.ConnectionState // nil unless that has succeeded

	lock   *lock // nil unless the port needs tickets
	joined bool  // an edge has welcomed its ticket
}

// closedByPeer reports whether a connection was accepted, and then closed or reset without a byte.
// On a fast network, the reset can arrive before the dial has returned.
func (p probeResult) closedByPeer() bool {
	return p.Network() == "tcp" && (p.conn != nil && p.err != nil || errors.Is(p.err, syscall.ECONNRESET))
}

// close reads the rest of the game's reply first, since closing with unread bytes would send a reset.
func (p probeResult) close() {
	type stream interface {
		net.Conn
		CloseWrite() error
	}
	if tcp, ok := p.conn.(stream); ok && p.answered && tcp.CloseWrite() == nil && tcp.SetDeadline(time.Now().Add(closeTimeout)) == nil {
		_, _ = io.Copy(io.Discard, tcp)
	}
	if p.conn != nil {
		_ = p.conn.Close()
	}
}

func formatEndpoint(e discovery.Endpoint) string {
	return e.Network() + "/" + e.HostPort() + e.Path
}

func (c *checker) send(ctx context.Context, e discovery.Endpoint, h *handshake, l *lock) probeResult {
	return sender{c.Timeout, c.udpMessages(), c.dialControl(e.Address), h, l}.send(ctx, e, e.HostPort())
}

// sender says how to probe.
type sender struct {
	timeout   time.Duration
	datagrams [][]byte                                               // of one attempt
	control   func(network, address string, _ syscall.RawConn) error // may be nil
	handshake *handshake                                             // likewise
	lock      *lock                                                  // likewise
}

// send dials an endpoint at an address as a player would, and waits for any answer. It leaves the connection open.
func (s sender) send(ctx context.Context, e discovery.Endpoint, address string) (p probeResult) {
	p.Endpoint, p.lock = e, s.lock
	if s.lock == nil {
		p.handshake = s.handshake
	}
	var messages [][]byte
	tries := 1
	switch p.Network() {
	case "udp":
		tries, messages = udpAttempts, s.datagrams
	case "tcp":
		// A pool that routes by name needs this, and any web or TLS server replies to it.
		messages = append(messages, fmt.Appendf(nil, "HEAD %s HTTP/1.1\r\nHost: %s\r\nUser-Agent: relay-check\r\n\r\n", printable(cmp.Or(e.Path, "/")), e.HostPort()))
	default:
		p.err = errors.ErrUnsupported
		return p
	}
	dialer := net.Dialer{Timeout: max(s.timeout, 5*time.Second), Control: s.control}
	if p.conn, p.err = dialer.DialContext(ctx, p.Network(), address); p.err != nil {
		return p
	}
	p.from, _ = netip.ParseAddrPort(p.conn.LocalAddr().String())
	if s.lock != nil && s.lock.ticket != nil {
		if p.err = s.lock.join(ctx, &p, max(s.timeout, minJoinTimeout)); p.err != nil {
			return p
		}
		p.joined, p.handshake = true, s.handshake // TLS comes after the welcome
	}
	socket := p.conn
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	if p.handshake != nil {
		var secured *tls.Conn
		if secured, p.err = s.handshake.run(ctx, socket, dialer.Timeout); p.err != nil {
			return p
		}
		if p.conn, p.tls = secured, new(secured.ConnectionState()); p.tls.NegotiatedProtocol == http2 {
			messages = [][]byte{[]byte(http2Greeting)}
		}
	}
	conn := p.conn
	receive := func() error {
		_, err := conn.Read(make([]byte, 64<<10)) // on Windows, a datagram that doesn't fit is an error
		return err
	}
	for range tries {
		p.took, p.err = probe.RoundTrip(conn, s.timeout/time.Duration(tries), receive, messages...)
		if !errors.Is(p.err, os.ErrDeadlineExceeded) {
			p.answered = p.err == nil
			return p
		}
	}
	p.err = nil
	return p
}
