package controller

import (
	"cmp"
	"slices"
	"strings"

	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// matchedRoute returns a server's route on its pool's one port, if it has one. before is all its routes until now.
func (c *Controller) matchedRoute(v view, before route.Table) (r route.Route, matched bool) {
	old, was := c.matched.get(v.key)
	m := c.withinBudget(v, old, c.nextMatched(v, old))
	for _, heir := range c.matched.set(v.key, m) {
		c.changed(heir)
	}
	if m == nil {
		if was {
			c.departures.mark(v.key)
			c.queue.Add(v.key) // a reconcile that is under way hasn't seen the mark
		}
		return r, false
	}
	r, pool := v.route(m.claim), c.pools[m.pool]
	r.Key, r.Kind, r.Capture, r.Matches = m.key(), pool.kind(), pool.Capture, m.matches
	r.Closed = v.closes(m.claim, before[r.Key].Closed)
	return r, true
}

// nextMatched returns nil if the server is none. One that has ended, or whose
// options have gone bad, keeps what it had while its Pod runs.
func (c *Controller) nextMatched(v view, old matchedServer) *matchedServer {
	m := &matchedServer{claim: old.claim, wanted: old.wanted, ended: v.server == nil || !v.server.Live()}
	if s := v.server; s != nil && v.pod.Runs(s.UID) {
		if !v.pool.byMatch() {
			return nil
		}
		if ports, options, _ := c.wishes(v); ports != nil && options.dedicated {
			return nil
		} else if ports != nil {
			m.terms = terms{port: v.pool.Ports.First, pool: v.pool.Name, owner: ownerOf(s), target: ports[0].Number, policy: options.policy}
			m.protocols[ports[0].Protocol] = true
		}
		if m.pool == v.pool.Name {
			m.wanted, m.trouble = v.pool.matches(s)
		}
		if s.Phase == discovery.Ended && old.pool != "" { // it can lose tokens, and gain none
			m.wanted = common(m.wanted, old.wanted)
		}
	}
	if m.pool == "" || !v.pod.Runs(m.owner.uid) {
		return nil
	}
	return m
}

// addMatchedDoor gives an offer the door of a matched server.
func (c *Controller) addMatchedDoor(o *offer, v view) {
	m, matched := c.matched.get(v.key)
	if !v.pool.byMatch() || o.options.dedicated {
		return
	}
	if refusal := c.budget.refusal(v.key); refusal != nil {
		o.trouble = cmp.Or(o.trouble, error(refusal))
		c.queue.AddAfter(v.key, budgetRetry)
	}
	d := door{target: m.target, port: m.port, addresses: addressesOf(c.fronts(v.pool), m.port)}
	refused := len(m.wanted) - len(m.matches)
	switch {
	case !matched:
		o.ports = nil
		return
	case v.pool.kind() == route.ByName && m.matches == nil:
		o.ports, o.trouble = nil, cmp.Or(o.trouble, m.trouble, error(problemf(ReasonNameTaken, "another server has the name %s, and this one will get it when that has gone", strings.Join(m.wanted, ""))))
		return
	case v.pool.kind() == route.ByName:
		var host string
		if host, d.path = route.SplitName(m.matches[0]); host != "" && d.addresses != nil {
			d.addresses = []string{host}
		}
	case refused > 0:
		m.trouble = problemf(ReasonTokenRefused, "another server has %d of the tokens in %s, and keeps them", refused, discovery.TokensAnnotation)
	}
	if o.trouble = cmp.Or(o.trouble, m.trouble); d.addresses == nil {
		o.trouble = cmp.Or(o.trouble, error(noAddress(v.pool)))
	}
	if o.doors = append(o.doors, d); o.ports != nil && o.ports[0].Number != m.target {
		o.ports = nil // the server has changed again, and will be reconciled again
	}
}

// firstComers returns the matched servers that a new controller finds, in the order that
// they are likely to have come. Only one of two with the same name is published.
func (c *Controller) firstComers() (keys []discovery.Key) {
	servers := slices.DeleteFunc(c.cluster.Servers(), func(s *discovery.Server) bool { return !c.pools[s.Pool].byMatch() })
	slices.SortFunc(servers, func(a, b *discovery.Server) int {
		return cmp.Or(cmp.Compare(b.Published.Ready, a.Published.Ready), cmp.Compare(a.Since, b.Since), cmp.Compare(a.Key.String(), b.Key.String()))
	})
	for _, s := range servers {
		keys = append(keys, s.Key)
	}
	return keys
}
