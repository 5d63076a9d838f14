package controller

import (
	"net/netip"
	"slices"
	"time"

	"gameserver.relay/relay/internal/route"
)

// Pool is a range of public ports, and the terms on which servers get them.
type Pool struct {
	Name       string
	Ports      route.PortRange
	Protocols  []route.Protocol
	Quarantine time.Duration
	Defaults   ServerOptions

	// Namespaces, unless empty, are the only ones that may use the pool. Each
	// may hold that many ports, or if zero, NamespaceCap. A cap of zero is none.
	Namespaces   map[string]int
	NamespaceCap int

	// Addresses are what players dial: IP addresses or DNS names. With none,
	// the pool gets Services, and their load balancers' addresses.
	Addresses []string
	Service   ServiceSettings
}

// ServiceSettings shape a pool's LoadBalancer Services.
type ServiceSettings struct {
	Class         string
	Annotations   map[string]string
	Labels        map[string]string
	IPFamilies    []string
	TrafficPolicy string
	SourceRanges  []netip.Prefix
	NodePorts     bool
	MaxPorts      int // in each
	MaxServices   int
}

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

// addressesOf returns where players reach a port, if anywhere.
func addressesOf(fronts []front, port uint16) []string {
	if i := slices.IndexFunc(fronts, func(f front) bool { return f.ports.Contains(port) }); i >= 0 {
		return fronts[i].addresses
	}
	return nil
}
