package balance

import (
	"net/netip"
	"slices"

	"gameserver.relay/relay/internal/route"
)

// SetDead gives the balancer the results of an active health check, or takes them away
// if dead is nil. Workers call dead, so it must not block.
func (b *Balancer) SetDead(dead func(netip.AddrPort) bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.dead = dead
}

// eligible leaves out the dead backends, unless all are dead. Then it may be the check that
// is wrong, so players are let through, as they are below Envoy's panic threshold.
func (b *Balancer) eligible(r *route.Route) []netip.AddrPort {
	if b.dead == nil {
		return r.Backends
	}
	if b.alive = slices.DeleteFunc(append(b.alive[:0], r.Backends...), b.dead); len(b.alive) == 0 {
		return r.Backends
	}
	return b.alive
}
