package spec

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// This file keeps apart the namespaces that end TLS on one port, in a pool that routes by name.

const http11, http2 = "http/1.1", "h2"

// namespacedHost matches a template's host that no two namespaces can both be given. That isn't so
// for {name}-{namespace}, nor for a {name} further right, since a name can have hyphens and dots.
var namespacedHost = regexp.MustCompile(`(^|\.)[^.{}<>]*\{namespace\}[^{}<>]*$`)

// RoutesByPath reports whether the pool's template has a path.
func (p *Pool) RoutesByPath() bool {
	_, path := route.SplitName(strings.TrimSpace(p.NameTemplate))
	return len(path) > len("/")
}

func (p *Pool) isOnlyFor(namespace string) bool {
	_, listed := p.Namespaces[namespace]
	return listed && len(p.Namespaces) == 1
}

// CheckTLSName says why the edges can't end TLS for a server's name with these Secrets.
//
// They make the handshake before they see a path, with the certificates of all the servers that share the host. So a server's
// own certificate needs a host that is its namespace's alone, or else the one that the template gives it, and no path.
func (p *Pool) CheckTLSName(name string, server discovery.Key, secrets Secrets) error {
	if secrets == "" || p.isOnlyFor(server.Namespace) {
		return nil
	}
	_, path := route.SplitName(name)
	templateHost, _ := route.SplitName(strings.TrimSpace(p.NameTemplate))
	given, _ := expand(p.NameTemplate, server)
	needsOwnHost := secrets.Own() && (!namespacedHost.MatchString(templateHost) || !p.AllowsName(name, server.Namespace))
	const remedy = "use the pool's certificate, or a pool that is for one namespace or whose name-template has {namespace} as a label of its host"
	switch {
	case needsOwnHost && path != "":
		return fmt.Errorf("other namespaces can share the host of %s by path, and their players would be offered this certificate: %s", name, remedy)
	case needsOwnHost && name != given:
		return fmt.Errorf("the host %s may be another namespace's, since the pool doesn't give it to this server: %s", name, remedy)
	case path != "" && !p.RoutesByPath():
		return fmt.Errorf("ending TLS for the path of %s would turn off HTTP/2 for every server of pool %q: "+
			"leave out the path, or use a pool that is for one namespace or whose name-template has a path", name, p.Name)
	}
	return nil
}

// RestrictALPN offers HTTP/1.1 in place of HTTP/2 on a binding's route, unless its pool allows that. pool is nil if it has been removed.
//
// A browser reuses an HTTP/2 connection for every host that the certificate covers. So with the pool's
// certificate, a server that offered it would be sent the requests of other namespaces' players.
func RestrictALPN(r *route.Route, b Binding, pool *Pool) {
	protocols := r.Policy.ALPN.Protocols()
	i := slices.Index(protocols, http2)
	if i < 0 || r.Kind != route.ByName || allowsHTTP2(b, pool) {
		return
	}
	if !slices.Contains(protocols, http11) {
		protocols[i] = http11
	}
	r.Policy.ALPN = route.ALPN(strings.Join(slices.DeleteFunc(protocols, func(p string) bool { return p == http2 }), ","))
}

func allowsHTTP2(b Binding, pool *Pool) bool {
	if pool == nil {
		return b.Policy.Secrets.Own()
	}
	return !pool.RoutesByPath() && (b.Policy.Secrets.Own() || pool.isOnlyFor(b.Owner.Namespace) || offersHTTP2(pool.Defaults.Route.ALPN))
}

func offersHTTP2(a route.ALPN) bool { return slices.Contains(a.Protocols(), http2) }

// whyNoALPN says why a server's routes don't offer the protocols that it asks for.
func (p *Pool) whyNoALPN(own route.ALPN, routes []route.Route) error {
	switch i := slices.IndexFunc(routes, func(r route.Route) bool { return r.EndsTLS() }); {
	case i < 0:
		return errors.New("the edges end TLS on none of the server's ports")
	case p.Kind != route.ByName || !offersHTTP2(own) || offersHTTP2(routes[i].Policy.ALPN):
		return nil
	case p.RoutesByPath():
		return fmt.Errorf("pool %q routes by path, so it offers no HTTP/2", p.Name)
	}
	return fmt.Errorf("over HTTP/2, browsers would send this server the requests for every host in the certificate of pool %q: "+
		"use a certificate of its own, or have the operator put h2 in the pool's tls-alpn", p.Name)
}

// IgnoredTLSHosts says so if OpenKruiseGame's TlsHosts leaves out a server's host. As in an
// Ingress, it only lists the certificate's hosts, and a wildcard in it stands for one label.
func (p *Pool) IgnoredTLSHosts(s *discovery.Server) error {
	if s.TLSHosts == nil || p.Kind != route.ByName {
		return nil
	}
	name, _ := p.NameOf(s)
	host, _ := route.SplitName(PublicName(name))
	if _, domain, _ := strings.Cut(host, "."); host == "" || slices.Contains(s.TLSHosts, host) || slices.Contains(s.TLSHosts, "*."+domain) {
		return nil
	}
	return fmt.Errorf("TlsHosts gives a server no host, and TLS is ended for %s, which it doesn't list: set Host to choose another", host)
}
