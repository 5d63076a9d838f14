package controller

import (
	"slices"

	"gameserver.relay/relay/internal/route"
)

// layout is which Service should have which of a pool's ports.
type layout struct {
	ports    map[string]route.PortRange // by name; empty for a Service to delete
	draining bool                       // a Service is waiting for ports to be freed
	unplaced int                        // ports beyond the limit on Services
}

// layOut changes as little as it can. A Service never grows, since new ports get
// new Services. It shrinks in one step, once none of the ports that it is to
// lose is in use.
func layOut(install string, pool *Pool, existing []service, inUse func(ports, except route.PortRange) bool) layout {
	l := layout{ports: map[string]route.PortRange{}}
	wanted := pool.Ports
	if len(pool.Addresses) > 0 {
		wanted = route.PortRange{}
	}
	var covered []route.PortRange
	for _, s := range existing {
		if s.deleting {
			continue
		}
		keep := s.ports.Intersect(wanted)
		if keep != s.ports && inUse(s.ports, keep) {
			keep, l.draining = s.ports, true
		}
		if l.ports[s.name] = keep; keep.Len() > 0 {
			covered = append(covered, keep)
		}
	}

	isCovered := func(port uint16) bool {
		return slices.ContainsFunc(covered, func(r route.PortRange) bool { return r.Contains(port) })
	}
	number := 0
	nextName := func() string {
		for {
			number++
			if name := serviceName(install, pool.Name, number); !slices.ContainsFunc(existing, func(s service) bool { return s.name == name }) {
				return name
			}
		}
	}
	for i := range wanted.Len() {
		gap := route.PortRange{First: wanted.At(i), Last: wanted.At(i)}
		if isCovered(gap.First) {
			continue
		}
		if len(covered) >= pool.Service.MaxServices {
			l.unplaced++
			continue
		}
		for gap.Last < wanted.Last && gap.Len() < pool.Service.MaxPorts && !isCovered(gap.Last+1) {
			gap.Last++
		}
		l.ports[nextName()], covered = gap, append(covered, gap)
	}
	return l
}
