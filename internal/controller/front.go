package controller

import (
	"slices"

	"gameserver.relay/relay/internal/route"
)

// front is a stretch of ports that players reach at the same addresses.
type front struct {
	ports     route.PortRange
	addresses []string
}

// fronts returns those of a pool's fronts that have an address.
func (c *Controller) fronts(pool *Pool) []front {
	if len(pool.Addresses) > 0 {
		return []front{{route.PortRange{First: 1, Last: 65535}, pool.Addresses}}
	}
	return c.services.fronts(pool.Name)
}

// frontsOf is fronts, for a pool that may have been removed.
func (c *Controller) frontsOf(name string) []front {
	if pool := c.pools[name]; pool != nil {
		return c.fronts(pool)
	}
	return c.services.fronts(name)
}

// addressesOf returns where players reach a port, if anywhere.
func addressesOf(fronts []front, port uint16) []string {
	if i := slices.IndexFunc(fronts, func(f front) bool { return f.ports.Contains(port) }); i >= 0 {
		return fronts[i].addresses
	}
	return nil
}

func noAddress(pool *Pool) *problem {
	return problemf(ReasonNoAddress, "the load balancer of pool %q has no address", pool.Name)
}
