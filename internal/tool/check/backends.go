package check

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"gameserver.relay/relay/internal/admin/api"
)

func (s *Standalone) backendsAreAlive(ctx context.Context) Finding {
	var (
		states = map[netip.AddrPort]string{}
		f      = warnOfPings(ctx, passed(""), s.serving())
	)
	for _, e := range s.serving() {
		for _, r := range e.routes {
			where := s.describe(e, r)
			if fault, bad := checkBackends(where, r); bad {
				return fault
			}
			for _, backend := range r.Backends {
				states[backend] = "with no health check"
			}
			for _, h := range r.Health {
				if states[h.Backend] = h.State; h.Dead() && len(f.Warnings) < maxListed {
					f = f.warn("%s gets no new players from %s", h.Backend, where).note("%s", h.Death())
					f.Result = Degraded
				}
			}
			for _, backend := range r.Draining {
				if states[backend] = "draining"; len(f.Notes) < maxListed {
					f = f.note("%s is draining, with %s left on %s", backend, sessionsLeft(r, backend), where)
				}
			}
		}
	}
	counts := map[string]int{}
	for _, state := range states {
		counts[state]++
	}
	var parts []string
	for _, state := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(counts[state], " ", state))
	}
	if f.Detail = formatList(parts); parts == nil {
		return skipped("the edge answers on that port itself")
	}
	return f
}

// checkBackends says why none of a route's backends is fit for a new player, if that is so.
func checkBackends(where string, r api.Route) (Finding, bool) {
	switch r.State {
	case "unresolved":
		if len(r.Draining) > 0 {
			return failed("%s takes no new players, since none of its backends is ready", where).fix("see why its Pods aren't ready"), true
		}
		return failed("%s has no backend address", where).fix("see that its host name resolves on the edge's host; the edge's log has the error"), true
	case "draining":
		return failed("%s takes no new players, since every backend is draining, with %s left", where, countSessions(r.Sessions)).
			fix("take a target out of the route's drain, or add another"), true
	case "dead":
		f := failed("every backend of %s fails its health check", where)
		for _, h := range r.Health[:min(len(r.Health), maxListed)] {
			f = f.note("%s", h.Death())
		}
		return f.fix("start the game; if it runs, correct the route's health-check, and meanwhile players are let through"), true
	}
	return Finding{}, false
}

// checkPodHealth fails if an edge finds the server's own Pod dead.
func (c *checker) checkPodHealth(where string, r api.Route) (Finding, bool) {
	for _, h := range r.DeadBackends() {
		if !slices.Contains(c.server.Pod.IPs, h.Backend.Addr()) {
			continue
		}
		f := failed("its Pod fails the health check of %s", where).note("%s", h.Death())
		if r.State == "dead" {
			f = f.note("so do all the port's Pods, and players are let through in case the check is wrong")
		}
		return f.fix("see that the game runs and answers that check, and that no NetworkPolicy keeps the edges from the checked port"), true
	}
	return Finding{}, false
}

func sessionsLeft(r api.Route, backend netip.AddrPort) string {
	if n, counted := r.DrainingSessions[backend]; counted {
		return countSessions(n)
	}
	return "an unknown number of sessions"
}

func countSessions(n int64) string {
	if n == 1 {
		return "1 session"
	}
	return fmt.Sprintf("%d sessions", n)
}
