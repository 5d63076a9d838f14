package controller

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// lodge returns a server's route on a shared listener, if it has one. before is all its routes until now.
func (c *Controller) lodge(v view, before []route.Route) (r route.Route, lodges bool) {
	old, was := c.lodgers.get(v.key)
	l := c.nextLodger(v, old)
	for _, heir := range c.lodgers.set(v.key, l) {
		c.changed(heir)
	}
	if l == nil {
		if was {
			c.groups.markFormer(v.key)
			c.queue.Add(v.key) // a reconcile that is under way hasn't seen the mark
		}
		return r, false
	}
	last, pool := route.Table{}, c.pools[l.pool]
	for _, r := range before {
		last[r.Listener()] = r
	}
	r = v.table([]claim{l.claim}, last)[l.key().Listener()]
	r.Key, r.Kind, r.Capture, r.Matches = l.key(), pool.kind(), pool.Capture, l.matches
	return r, true
}

// nextLodger returns nil if the server is none. One that has ended, or whose
// options have gone bad, keeps what it had while its Pod runs.
func (c *Controller) nextLodger(v view, old lodger) *lodger {
	l := &lodger{claim: old.claim, wanted: old.wanted, ended: v.server == nil || !v.server.Live()}
	if s := v.server; s != nil && v.pod.Runs(s.UID) {
		if v.pool == nil || !v.pool.kind().Shared() {
			return nil
		}
		if ports, options, _ := c.wishes(v); ports != nil && options.dedicated {
			return nil
		} else if ports != nil {
			l.terms = terms{port: v.pool.Ports.First, pool: v.pool.Name, owner: ownerOf(s), target: ports[0].Number, policy: options.policy}
			l.protocols[ports[0].Protocol] = true
		}
		if l.pool == v.pool.Name {
			l.wanted, l.trouble = v.pool.matches(s)
		}
		if s.Phase == discovery.Ended && old.pool != "" { // it can lose tokens, and gain none
			l.wanted = slices.DeleteFunc(slices.Clone(l.wanted), func(text string) bool { return !slices.Contains(old.wanted, text) })
		}
	}
	if l.pool == "" || !v.pod.Runs(l.owner.uid) {
		return nil
	}
	return l
}

// addLodging gives an offer the door of a server that lodges.
func (c *Controller) addLodging(o *offer, v view) {
	l, lodges := c.lodgers.get(v.key)
	if v.pool == nil || !v.pool.kind().Shared() || o.options.dedicated {
		return
	}
	d := door{target: l.target, port: l.port, addresses: addressesOf(c.fronts(v.pool), l.port)}
	refused := len(l.wanted) - len(l.matches)
	switch {
	case !lodges:
		o.ports = nil
		return
	case v.pool.kind() == route.ByName && l.matches == nil:
		o.ports, o.trouble = nil, cmp.Or(o.trouble, l.trouble, error(problemf(reasonNameTaken, "another server has the name %s, and this one will get it when that has gone", strings.Join(l.wanted, ""))))
		return
	case v.pool.kind() == route.ByName:
		var host string
		if host, d.path = route.SplitName(l.matches[0]); host != "" && d.addresses != nil {
			d.addresses = []string{host}
		}
	case refused > 0:
		l.trouble = problemf(reasonTokenRefused, "another server has %d of the tokens in %s, and keeps them", refused, discovery.TokensAnnotation)
	}
	if o.trouble = cmp.Or(o.trouble, l.trouble); d.addresses == nil {
		o.trouble = cmp.Or(o.trouble, error(problemf(reasonNoAddress, "the load balancer of pool %q has no address", v.pool.Name)))
	}
	if o.doors = append(o.doors, d); o.ports != nil && o.ports[0].Number != l.target {
		o.ports = nil // the server has changed again, and will be reconciled again
	}
}

// fit leaves a server of a pool that has one port with the first of its own.
func fit(ports []discovery.Port, v view, o *ServerOptions) ([]discovery.Port, error) {
	if !v.pool.kind().Shared() {
		return ports, nil
	}
	for _, name := range []string{"shared", "public-port", "fixed", "retention"} {
		if value, given := v.server.Options[name]; given && (name != "fixed" || v.server.Kind != discovery.KruisePod) && value != "false" {
			return nil, fmt.Errorf("annotation %s%s: pool %q routes by %s, and has no ports to give", discovery.Prefix, name, v.pool.Name, v.pool.kind())
		}
	}
	if o.ports != nil && len(targets(ports)) > 1 {
		return nil, fmt.Errorf("option %sports: pool %q routes by %s, and so to one port of each server", discovery.Prefix, v.pool.Name, v.pool.kind())
	}
	return ports[:1], nil
}
