package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	"gameserver.relay/relay/internal/discovery"
)

// fullPoolRetry is how often a server that is waiting for a port looks again.
// Looking costs no API call.
const fullPoolRetry = 500 * time.Millisecond

// assign gets a live server the ports that it asks for. If it can't, or it is
// too early to, it returns none, and whatever the server had keeps running.
func (c *Controller) assign(ctx context.Context, v view) ([]discovery.Port, []claim, error) {
	options, err := v.pool.Defaults.with(v.server.Options)
	switch {
	case err != nil:
		return nil, nil, &problem{reasonBadOption, err}
	case v.pod.HostNetwork && !c.options.AllowHostNetwork:
		return nil, nil, &problem{reasonHostNetwork, errors.New("the Pod is on the host network, so its address is its node's: the relay needs --allow-host-network to forward there")}
	case v.server.Phase == discovery.Starting || !v.pod.Runs(v.server.UID):
		return nil, nil, nil
	}
	ports, err := exposed(v.server.Ports, options.ports)
	if err != nil {
		return nil, nil, &problem{reasonBadOption, err}
	}
	if len(options.policy.backends(v.pod, 0)) == 0 {
		return nil, nil, &problem{reasonBadOption, fmt.Errorf("option %sip-family: the Pod has no %s address", discovery.Prefix, options.policy.IPFamily)}
	}

	r := request{pool: v.pool, owner: ownerOf(v.server), targets: targets(ports), published: publishedPorts(v.server), now: time.Now()}
	claims, err := c.ledger.reserve(r)
	if err != nil {
		c.queue.AddAfter(v.key, fullPoolRetry)
		return nil, nil, &problem{reasonPoolFull, err}
	}
	defer c.ledger.unreserve(claims)
	for i, cl := range claims {
		want := terms{port: cl.port, pool: v.pool.Name, owner: r.owner, target: r.targets[i], policy: options.policy}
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
