package forward

import (
	"net/netip"
	"time"

	"gameserver.relay/relay/internal/forward/health"
	"gameserver.relay/relay/internal/forward/loop"
	"gameserver.relay/relay/internal/forward/sock"
)

// maxParallelChecks in a queue get through 1,000 silent backends in eight seconds, at the default timeout.
const maxParallelChecks = 256

// newChecker gives the two queues an eighth of the descriptors at most.
func (f *Forwarder) newChecker() *health.Checker {
	return health.New(health.Options{
		Parallel:         max(1, min(maxParallelChecks, sock.UsableDescriptors()/16)),
		CountDescriptors: f.admission.AddDescriptors,
		SourcePort:       f.checkSourcePort,
		Log:              f.options.Log,
	})
}

// checkSourcePort keeps a check off the ports that a backend knows a player by, or that a session is
// about to resume on. In turn, players keep off a port that the backend remembers a check by. Such a
// check stays on its last port while that is free, since a new one each time would fill the stale table.
func (f *Forwarder) checkSourcePort(backend netip.AddrPort, remembered bool, last uint16) uint16 {
	ports, now := f.sourcePorts, loop.At(time.Now())
	port := last
	if port == 0 || !ports.IsSpare(port, now) {
		port = ports.Spare(now, func(port uint16) bool { return remembered && ports.Stale.Contains(backend, port, now) })
	}
	if remembered {
		ports.Stale.Add(backend, port, now)
	}
	return port
}

// syncHealth starts, updates or ends the checks of a route's backends. Only a route that takes players has any.
func (f *Forwarder) syncHealth(a *activeRoute) {
	old, r := a.health, &a.route
	if a.shards != nil && r.Policy.Health.On() && !r.Closed && len(r.Backends) > 0 {
		a.health = f.checker.Watch(r)
		a.shared.Balancer.SetDead(a.health.Dead)
	} else if old != nil {
		a.health = nil
		a.shared.Balancer.SetDead(nil)
	}
	if old != nil {
		f.checker.Release(old)
	}
}

// HealthStats returns the totals of the health checks.
func (f *Forwarder) HealthStats() health.Stats { return f.checker.Stats() }
