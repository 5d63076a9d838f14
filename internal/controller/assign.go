package controller

import (
	"context"
	"errors"
	"slices"
	"syscall"
	"time"

	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// waitingRetry is how often a server that is waiting for a port looks again.
// Looking costs no API call.
const waitingRetry = 500 * time.Millisecond

// assign gets a live server the ports that it asks for. If it can't, or it is
// too early to, it returns none, and whatever the server had keeps running.
func (c *Controller) assign(ctx context.Context, v view) ([]discovery.Port, []claim, error) {
	ports, policy, err := c.wishes(v)
	if ports == nil {
		return nil, nil, err
	}
	r := &request{
		pool: v.pool, fronts: c.fronts(v.pool), owner: ownerOf(v.server), targets: targets(ports), now: time.Now(),
		published: publishedPorts(v.server), avoid: c.occupied(v),
	}
	claims, refusal := c.ledger.reserve(r)
	if refusal != nil && r.avoid != nil { // there is nothing better
		r.avoid = nil
		claims, refusal = c.ledger.reserve(r)
	}
	if refusal != nil {
		c.queue.AddAfter(v.key, waitingRetry)
		return nil, nil, refusal
	}
	defer c.ledger.unreserve(claims)

	for i, cl := range claims {
		want := terms{port: cl.port, pool: v.pool.Name, owner: r.owner, target: r.targets[i], policy: policy}
		for _, p := range ports {
			if p.Number == want.target {
				want.protocols[p.Protocol] = true
			}
		}
		if cl.terms == want && !cl.released && cl.stored {
			continue
		}
		if cl.released {
			cl.released, cl.since = false, r.now
		}
		cl.terms = want
		if claims[i], err = c.save(ctx, cl); err != nil {
			return nil, nil, err
		}
	}
	return ports, claims, nil
}

// wishes returns what a server asks for, if it may have it and is ready to.
func (c *Controller) wishes(v view) ([]discovery.Port, policy, error) {
	options, err := v.pool.Defaults.with(v.server.Options)
	_, listed := v.pool.Namespaces[v.key.Namespace]
	switch {
	case !listed && len(v.pool.Namespaces) > 0:
		return nil, policy{}, problemf(reasonNamespaceRefused, "namespace %s may not use pool %q", v.key.Namespace, v.pool.Name)
	case err != nil:
		return nil, policy{}, &problem{reasonBadOption, err}
	case v.pod.HostNetwork && !c.options.AllowHostNetwork:
		return nil, policy{}, problemf(reasonHostNetwork, "the Pod is on the host network, so its address is its node's: the relay needs --allow-host-network to forward there")
	case v.server.PortsPending || !v.pod.Runs(v.server.UID):
		return nil, policy{}, nil
	case len(options.policy.backends(v.pod, 0)) == 0:
		return nil, policy{}, problemf(reasonBadOption, "option %sip-family: the Pod has no %s address", discovery.Prefix, options.policy.IPFamily)
	}
	ports, err := exposed(v.server.Ports, options.ports)
	if err != nil {
		return nil, policy{}, &problem{reasonBadOption, err}
	}
	ports = slices.DeleteFunc(ports, func(p discovery.Port) bool { return !slices.Contains(v.pool.Protocols, p.Protocol) })
	if len(ports) == 0 {
		return nil, policy{}, problemf(reasonBadOption, "pool %q carries only %s, and the server has no such port", v.pool.Name, v.pool.Protocols[0].Upper())
	}
	hasTCP := slices.ContainsFunc(ports, func(p discovery.Port) bool { return p.Protocol == route.TCP })
	if options.route.Header == route.V1 && !hasTCP {
		return nil, policy{}, problemf(reasonBadOption, "option %sproxy-protocol: v1 is for TCP only, and the server has no such port: use v2", discovery.Prefix)
	}
	return ports, options.policy, nil
}

// occupied returns the server's ports that some other process has held for too
// long. A server that may ever have had players stays where it is, since an
// edge that we can't see may be carrying them.
func (c *Controller) occupied(v view) (ports []uint16) {
	known := v.server.Published.Endpoint != "" || v.server.Phase == discovery.Allocated || c.publisher.writesTo(v.key).version != ""
	if known || c.problems.age(v.key, reasonUnavailable) < bindGrace {
		return nil
	}
	for _, cl := range v.held {
		if errors.Is(c.routes.err(v.table([]claim{cl}, nil)), syscall.EADDRINUSE) {
			ports = append(ports, cl.port)
		}
	}
	return ports
}
