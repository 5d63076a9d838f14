package forward

import (
	"context"
	"net/netip"

	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/route"
)

// DrainingSessions returns the number of sessions that are left on each of a route's draining backends.
// It goes through the sessions only of a route that has such a backend and isn't balanced.
func (f *Forwarder) DrainingSessions(ctx context.Context, key route.Key) (map[netip.AddrPort]int64, error) {
	left, uncounted := f.countedByBalancer(key)
	for _, s := range uncounted {
		sessions, err := s.sessions(ctx, meter.Everyone)
		if err != nil {
			return nil, err
		}
		for i := range sessions {
			if n, draining := left[sessions[i].Backend]; draining {
				left[sessions[i].Backend] = n + 1
			}
		}
	}
	return left, nil
}

// countedByBalancer returns an entry for each draining backend, and the shards whose sessions have yet to be added.
func (f *Forwarder) countedByBalancer(key route.Key) (left map[netip.AddrPort]int64, uncounted []*shard) {
	f.mu.Lock()
	defer f.mu.Unlock()
	a := f.routes[key]
	if a == nil || len(a.route.Draining) == 0 {
		return nil, nil
	}
	left = map[netip.AddrPort]int64{}
	counted := a.route.Policy.Balance != 0 && a.kernel == nil
	for _, backend := range a.route.Draining {
		if left[backend] = 0; counted {
			left[backend] = a.shared.Balancer.Sessions(backend)
		}
	}
	if counted || a.shared.Live() == 0 {
		return left, nil
	}
	return left, a.allShards()
}
