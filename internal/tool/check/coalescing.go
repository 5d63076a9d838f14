package check

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"time"

	"gameserver.relay/relay/internal/route"
)

// probeLabel takes the place of a wildcard's star.
const probeLabel = "relay-check"

// checkCoalescing detects a server that may receive other servers' requests. A browser
// reuses an HTTP/2 connection for every host at that address which the certificate
// covers (RFC 9113, 9.1.1). An edge reads no HTTP/2, even where it ends TLS, so
// only the server can stop it, by answering 421.
func (c *checker) checkCoalescing(ctx context.Context, p probeResult) (f Finding, found bool) {
	if !p.answered && !p.closedByPeer() || p.Network() != "tcp" || p.Path != "" || c.dedicated != nil || c.routedBy(ctx) != "name" {
		return Finding{}, false
	}
	return probeCoalescing(ctx, p, p.HostPort(), c.dialControl(p.Address), c.Timeout, c.anyRouteNames(ctx)...)
}

func (c *checker) anyRouteNames(ctx context.Context) []string {
	if r := c.anyRoute(ctx); r != nil {
		return r.Names
	}
	return nil
}

// probeCoalescing makes a connection of its own to the address that p has probed. control may be nil, and own are the route's names.
func probeCoalescing(ctx context.Context, p probeResult, address string, control func(string, string, syscall.RawConn) error, timeout time.Duration, own ...string) (f Finding, found bool) {
	ctx, cancel := context.WithTimeout(ctx, max(timeout, time.Second))
	defer cancel()
	conn, err := (&net.Dialer{Control: control}).DialContext(ctx, "tcp", address)
	if err != nil {
		return Finding{}, false
	}
	other, status := requestOtherHost(ctx, conn, p.Address, own...)
	if status == 0 || status == http.StatusMisdirectedRequest {
		return Finding{}, false
	}
	turnOff := "turn off its HTTP/2"
	if p.handshake != nil {
		turnOff = "take h2 out of its tls-alpn"
	}
	return unknown("%s: it answers %d over HTTP/2 for %.300s, so browsers will send it the requests of any other server that its certificate covers", formatEndpoint(p.Endpoint), status, other).
		fix("have it answer 421 for every host but its own, %s, or give it a certificate for its own name alone", turnOff), true
}

// requestOtherHost sends a request as such a browser would, and closes conn. The status is 0
// if the server has no TLS, no HTTP/2, or no host in its certificate besides this one and those of its own names.
func requestOtherHost(ctx context.Context, conn net.Conn, host string, own ...string) (other string, status int) {
	//nolint:gosec // Nothing secret is sent, and the players may trust a CA that this machine doesn't.
	secured := tls.Client(conn, &tls.Config{ServerName: host, NextProtos: []string{"h2", "http/1.1"}, InsecureSkipVerify: true})
	defer secured.Close()
	if secured.HandshakeContext(ctx) != nil || secured.ConnectionState().NegotiatedProtocol != "h2" {
		return "", 0
	}
	for _, name := range secured.ConnectionState().PeerCertificates[0].DNSNames {
		name = strings.ToLower(strings.Replace(name, "*", probeLabel, 1))
		covering := slices.Collect(route.CoveringHosts(name))
		if !strings.EqualFold(name, host) && !slices.ContainsFunc(own, func(n string) bool { return slices.Contains(covering, n) }) {
			other = name
		}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, "https://"+host+"/", nil)
	if other == "" || err != nil {
		return "", 0
	}
	request.Host = other
	request.Header.Set("User-Agent", "relay-check")
	transport := &http.Transport{ForceAttemptHTTP2: true, DialTLSContext: func(context.Context, string, string) (net.Conn, error) { return secured, nil }}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return "", 0
	}
	defer response.Body.Close()
	return other, response.StatusCode
}
