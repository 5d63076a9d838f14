package controller

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"gameserver.relay/relay/internal/controller/event"
	"gameserver.relay/relay/internal/controller/expose"
	"gameserver.relay/relay/internal/controller/publish"
	"gameserver.relay/relay/internal/controller/spec"
	"gameserver.relay/relay/internal/controller/tlssecret"
	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

const (
	// firstReadTimeout is short, because no edge is served meanwhile. The edges keep the pairs that they have.
	firstReadTimeout = 3 * time.Second

	// secretLimitRetry is how often a server asks again for a Secret that there was no room for.
	secretLimitRetry = 10 * time.Second
)

// routeOwner returns the key under which the routes that lead to a server are kept.
func routeOwner(s *expose.Snapshot) discovery.Key {
	if group, _ := spec.GroupOf(s.Server); s.InGroup {
		return group
	}
	return s.Key
}

// secretsOf returns the Secrets that routes name.
func secretsOf(routes []route.Route) (secrets []discovery.Key) {
	for i := range routes {
		secrets = union(secrets, tlssecret.Keys(routes[i].Certificates))
	}
	return secrets
}

func union(a, b []discovery.Key) []discovery.Key {
	return append(a, slices.DeleteFunc(b, func(key discovery.Key) bool { return slices.Contains(a, key) })...)
}

// desiredSecrets returns the Secrets that a server asks for, and may have.
func (c *Controller) desiredSecrets(s *expose.Snapshot) []discovery.Key {
	if !s.Live() || s.Pool == nil || s.Pool.Defaults.Policy.Secrets == "" && !s.Pool.AllowTLSSecrets {
		return nil
	}
	desired, _ := c.env.Desired(s)
	return desired.Secrets().Keys(s.Key.Namespace)
}

// checkCertificates tells each public port about its certificates, and says what is wrong with
// them. It keeps a new server from being published without them, and withdraws no other.
func (c *Controller) checkCertificates(s *expose.Snapshot, e *expose.Exposure) (err error) {
	if s.Object == nil || !s.Live() {
		return nil
	}
	routes := c.routes.of(routeOwner(s))
	inUse, desired := secretsOf(routes), e.Desired.Secrets().Keys(s.Key.Namespace)
	for _, key := range union(slices.Clone(desired), slices.Clone(inUse)) {
		err = cmp.Or(err, c.env.Secrets.Status(key).Err)
	}
	if errors.Is(err, tlssecret.ErrLimit) {
		c.env.ReconcileQueue.AddAfter(s.Key, secretLimitRetry)
	}
	// A member of a group has the group's certificates, whichever it asks for.
	if s.Server.Published.Endpoint == "" && (!c.env.HasCertificates(inUse) || !s.InGroup && !c.env.HasCertificates(desired)) {
		e.Unrouted = true
	}
	for i := range e.Public {
		p := &e.Public[i]
		if p.TLS = c.tlsOf(routes, p.Port); p.TLS != nil && p.OwnHost && p.TLS.Lacks(p.Addresses[0]) {
			err = cmp.Or(err, fmt.Errorf("no certificate of %s is for the host %s, so clients will refuse it: add it to the certificate's DNS names", inUse, p.Addresses[0]))
		}
	}
	return event.Warn(event.ReasonCertificateInvalid, err)
}

// tlsOf returns how routes end TLS on a port, or nil if they don't.
func (c *Controller) tlsOf(routes []route.Route, port uint16) *publish.TLS {
	i := slices.IndexFunc(routes, func(r route.Route) bool { return r.Port == port && r.EndsTLS() })
	if i < 0 {
		return nil
	}
	t := &publish.TLS{ALPN: routes[i].Policy.ALPN.Protocols()}
	for _, key := range tlssecret.Keys(routes[i].Certificates) {
		if pair := c.env.Secrets.Status(key).Pair; pair != nil {
			t.Leaves = append(t.Leaves, pair.Leaf())
		} else {
			t.Incomplete = true
		}
	}
	return t
}
