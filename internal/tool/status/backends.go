package status

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"gameserver.relay/relay/internal/admin/api"
)

// maxBackendRows bounds the table of backends, unless the report is about one server.
const maxBackendRows = 20

// worseHealth merges two edges' verdicts. A backend is dead if either finds it so, and since the earlier time.
func worseHealth(a, b []api.BackendHealth) []api.BackendHealth {
	merged, index := slices.Clone(a), map[netip.AddrPort]int{}
	for i, h := range a {
		index[h.Backend] = i
	}
	for _, h := range b {
		switch i, seen := index[h.Backend]; {
		case !seen:
			merged = append(merged, h)
		case merged[i].State == "unknown" || h.Dead() && (!merged[i].Dead() || h.Since.Before(merged[i].Since)):
			merged[i] = h
		}
	}
	return merged
}

// sessionsLeftWith adds another edge's counts. A backend has a total only if every edge has given a count for it.
func (sum *Route) sessionsLeftWith(r *api.Route) map[netip.AddrPort]int64 {
	if sum.Edges == 0 {
		return maps.Clone(r.DrainingSessions)
	}
	total := map[netip.AddrPort]int64{}
	for backend, left := range sum.DrainingSessions {
		if n, counted := r.DrainingSessions[backend]; counted {
			total[backend] = left + n
		}
	}
	return total
}

func (sum *Route) addDeadOn(edge string, r *api.Route) {
	for _, h := range r.DeadBackends() {
		if sum.DeadOn == nil {
			sum.DeadOn = map[netip.AddrPort][]string{}
		}
		sum.DeadOn[h.Backend] = append(sum.DeadOn[h.Backend], edge)
	}
}

// backends lists those that are dead or draining. For one server, it also lists those that pass their check.
func (r Report) backends() string {
	t := table{{"BACKEND", "PORT", "SERVER", "STATE", "FOR", "SESSIONS LEFT", "CAUSE"}}
	var emptied table
	for _, route := range r.Routes {
		port := formatPort(route.Protocol, route.Address, route.Port)
		for _, h := range route.Health {
			state := h.State
			if on := len(route.DeadOn[h.Backend]); h.Dead() && on < route.Edges {
				state += fmt.Sprintf(" on %d of %d", on, route.Edges)
			}
			if h.Dead() || r.Server != "" {
				t.add(h.Backend.String(), port, route.Name, state, age(h.Since), "", h.Error)
			}
		}
		for _, backend := range route.Draining {
			switch left, counted := route.DrainingSessions[backend]; {
			case !counted: // an edge is older than this command, or couldn't count
				t.add(backend.String(), port, route.Name, draining, "", "unknown", route.DrainingError)
			case left > 0:
				t.add(backend.String(), port, route.Name, draining, "", fmt.Sprint(left), "")
			default:
				emptied.add(backend.String(), port, route.Name, draining, "", "0", "")
			}
		}
	}
	t = append(t, emptied...) // last, since in a range that drains, the few ports that still have players matter most
	if more := len(t) - 1 - maxBackendRows; more > 0 && r.Server == "" {
		return t[:1+maxBackendRows].String() + fmt.Sprintf("and %d more: name a server, or use -o json\n", more)
	}
	return t.String()
}

// diagnoseBackends makes an error of a route whose backends are all dead, and a warning of one that has others.
func (r *Report) diagnoseBackends() {
	dead := slices.DeleteFunc(slices.Clone(r.Routes), func(r Route) bool { return r.State != "dead" })
	for _, route := range dead[:min(len(dead), maxListed)] {
		first := ""
		if backends := route.DeadBackends(); len(backends) > 0 {
			first = ": " + backends[0].Death()
		}
		r.fail("every backend of %s fails its health check, and players are let through in case the check is wrong%s",
			formatPort(route.Protocol, route.Address, route.Port), first)
	}
	if more := len(dead) - maxListed; more > 0 {
		r.fail("so do those of %d more routes", more)
	}
	r.warnOfRoutes("has a dead backend", func(r Route) string {
		if backends := r.DeadBackends(); len(backends) > 0 && r.State != "dead" {
			return backends[0].Death()
		}
		return ""
	})
}
