package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"gameserver.relay/relay/internal/discovery"
)

const (
	// datagrams are sent to a silent UDP port, so that one loss decides nothing.
	datagrams = 3

	// farewell is how long a game has to close its end of a connection.
	farewell = time.Second
)

// probe is one try at an endpoint, as this machine saw it.
type probe struct {
	discovery.Endpoint
	conn     net.Conn // nil if there never was one
	from     netip.AddrPort
	answered bool
	took     time.Duration
	err      error // nil if it was answered, or met with silence
}

func (p probe) protocol() string { return strings.ToLower(p.Protocol) }

// close lets a game finish what it is saying. Closing on unread bytes would be a reset.
func (p probe) close() {
	if tcp, ok := p.conn.(*net.TCPConn); ok && p.answered && tcp.CloseWrite() == nil && tcp.SetDeadline(time.Now().Add(farewell)) == nil {
		_, _ = io.Copy(io.Discard, tcp)
	}
	if p.conn != nil {
		_ = p.conn.Close()
	}
}

func hostPort(e discovery.Endpoint) string {
	return net.JoinHostPort(e.Address, strconv.Itoa(int(e.Port)))
}

func target(e discovery.Endpoint) string {
	return strings.ToLower(e.Protocol) + "/" + hostPort(e) + e.Path
}

// send dials an endpoint as a player would, and waits for any answer. It leaves the connection open.
func send(ctx context.Context, e discovery.Endpoint, payload []byte, token string, timeout time.Duration) (p probe) {
	p.Endpoint = e
	tries := 1
	switch p.protocol() {
	case "udp":
		if tries = datagrams; payload == nil {
			payload = []byte("relay check\n")
		}
		if token != "" { // at both ends, since the pool may look at either
			payload = slices.Concat([]byte(token), payload, []byte(token))
		}
	case "tcp":
		// A pool that routes by name needs this, and any web or TLS server says something to it.
		payload = fmt.Appendf(nil, "HEAD %s HTTP/1.1\r\nHost: %s\r\nUser-Agent: relay-check\r\n\r\n", printable(cmp.Or(e.Path, "/")), hostPort(e))
	default:
		p.err = errors.ErrUnsupported
		return p
	}
	if p.conn, p.err = (&net.Dialer{Timeout: max(timeout, 5*time.Second)}).DialContext(ctx, p.protocol(), hostPort(e)); p.err != nil {
		return p
	}
	conn := p.conn
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	p.from, _ = netip.ParseAddrPort(p.conn.LocalAddr().String())
	for range tries {
		if p.took, p.err = exchange(p.conn, payload, timeout/time.Duration(tries)); !errors.Is(p.err, os.ErrDeadlineExceeded) {
			p.answered = p.err == nil
			return p
		}
	}
	p.err = nil
	return p
}

func exchange(conn net.Conn, payload []byte, timeout time.Duration) (time.Duration, error) {
	start := time.Now()
	err := conn.SetDeadline(start.Add(timeout))
	if err == nil {
		_, err = conn.Write(payload)
	}
	if err == nil {
		_, err = conn.Read(make([]byte, 64<<10)) // on Windows, a datagram that doesn't fit is an error
	}
	return time.Since(start), err
}
