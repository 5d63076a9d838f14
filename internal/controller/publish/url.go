package publish

import (
	"crypto/x509"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"gameserver.relay/relay/internal/discovery"
)

// TLS is how the edges end TLS on a public port.
type TLS struct {
	ALPN       []string
	Leaves     []*x509.Certificate
	Incomplete bool // the edges may have other certificates, which this controller can't read
}

func (t *TLS) covers(host string) bool {
	return slices.ContainsFunc(t.Leaves, func(leaf *x509.Certificate) bool { return leaf.VerifyHostname(host) == nil })
}

// Lacks reports whether it is certain that no certificate is for a host.
func (t *TLS) Lacks(host string) bool { return !t.Incomplete && !t.covers(host) }

// scheme returns how a browser or a gRPC client reaches a TCP port, or "" if nothing says that it speaks HTTP.
func (p *PublicPort) scheme() string {
	switch {
	case p.TLS == nil && p.Path != "":
		return "ws"
	case p.TLS == nil: // a host name may be that of TLS that is passed through, or of Minecraft
		return ""
	case p.Path != "" || p.TLS.ALPN == nil || slices.Contains(p.TLS.ALPN, "http/1.1"):
		return "wss"
	case slices.Contains(p.TLS.ALPN, "h2"):
		return "https"
	}
	return ""
}

// url returns the URL of a TCP port at one of its addresses, or "" if it has none.
func (p *PublicPort) url(s *discovery.Server, address string) string {
	scheme := p.scheme()
	if scheme == "" {
		return ""
	}
	defaultPort := ":443"
	if p.TLS == nil {
		defaultPort = ":80"
	} else if !p.OwnHost && !p.TLS.covers(address) {
		address = p.certifiedHost(s, address)
	}
	return scheme + "://" + strings.TrimSuffix(net.JoinHostPort(address, strconv.Itoa(int(p.Port))), defaultPort) + p.Path
}

// certifiedHost returns the host to dial in place of an address that no certificate is for, as
// a load balancer's seldom is. A name in a certificate is taken to lead to the pool.
func (p *PublicPort) certifiedHost(s *discovery.Server, address string) string {
	if i := slices.IndexFunc(p.Addresses, p.TLS.covers); i >= 0 {
		return p.Addresses[i]
	}
	if p.TLS.Incomplete { // the last leader knew better
		for _, e := range Endpoints(s) {
			if u, err := url.Parse(e.URL); err == nil && u.Hostname() != "" && e.Address == address && e.Port == p.Port {
				return u.Hostname()
			}
		}
	}
	for _, leaf := range p.TLS.Leaves {
		for _, name := range leaf.DNSNames {
			if validation.IsDNS1123Subdomain(strings.ToLower(name)) == nil { // which a wildcard is not
				return name
			}
		}
	}
	return address
}
