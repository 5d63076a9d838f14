// Package bymatch exposes a server on its pool's one port, where the edges find it by a token, a name or a ticket.
//
// Matches are given out in Grant, so a new token takes effect without an API call.
// The server's RelayRoute is written afterwards, for the next leader.
package bymatch

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gameserver.relay/relay/internal/controller/event"
	"gameserver.relay/relay/internal/controller/expose"
	"gameserver.relay/relay/internal/controller/match"
	"gameserver.relay/relay/internal/controller/publish"
	"gameserver.relay/relay/internal/controller/spec"
	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// budgetRetry is slow, because each attempt parses the server's tokens again.
const budgetRetry = 10 * time.Second

// Strategy serves the pools that route by token, name or ticket.
type Strategy struct {
	env       *expose.Env
	registry  *match.Registry
	budget    *match.Budget
	routeSize func(route.Route) int
}

// New returns the strategy. routeSize is how many bytes a route takes on its way to an edge.
func New(env *expose.Env, registry *match.Registry, budget *match.Budget, routeSize func(route.Route) int) *Strategy {
	return &Strategy{env: env, registry: registry, budget: budget, routeSize: routeSize}
}

// Selects takes the servers of a multiplexed pool.
func (*Strategy) Selects(s *expose.Snapshot, _ *spec.Options) bool { return s.Pool.Multiplexed() }

// Ports returns the server's first port.
func (*Strategy) Ports(s *expose.Snapshot, o *spec.Options) ([]discovery.Port, error) {
	return s.Pool.MultiplexedPort(s.Server, s.Pod, o)
}

// Ensure has nothing to obtain. Sync resets e.Ports if Grant didn't give what the server asks for.
func (*Strategy) Ensure(_ context.Context, _ *expose.Snapshot, e *expose.Exposure) error {
	e.Ports = e.Desired.Ports
	return nil
}

// Routes adds the server's routes, if it has been granted any.
func (st *Strategy) Routes(s *expose.Snapshot, previous, next route.Table) {
	if m, routed := st.registry.Get(s.Key); routed {
		for _, key := range m.Keys() {
			next[key] = routeOf(s, &m, key, m.Granted, previous)
		}
	}
}

func routeOf(s *expose.Snapshot, m *match.Server, key route.Key, matches []string, previous route.Table) route.Route {
	r := s.PodRoute(m.Binding, key, m.Kind, previous)
	r.Capture, r.Matches = m.Capture, matches
	if m.Named() {
		r.Matches = namesOf(s, m, matches)
	} else if m.Kind == route.ByTicket {
		r.Matches = []string{r.Name}
	}
	return r
}

// UsesAgent reports whether the server has a route, and that uses it.
func (st *Strategy) UsesAgent(s *expose.Snapshot) bool {
	m, routed := st.registry.Get(s.Key)
	return routed && s.UsesAgent(m.Policy)
}

// Sync adds the server's route, and stores it.
func (st *Strategy) Sync(ctx context.Context, s *expose.Snapshot, e *expose.Exposure) error {
	m, routed := st.registry.Get(s.Key)
	selected := e.Desired.Strategy == st
	poolRemoved := routed && s.Pool == nil
	if s.Live() && (selected || poolRemoved) {
		if err := st.budget.Refusal(s.Key); err != nil {
			e.AddError(err)
			st.env.ReconcileQueue.AddAfter(s.Key, budgetRetry)
		}
		var public []publish.PublicPort
		if routed {
			public = st.publicPort(s, e, m)
		}
		e.Reachable = append(e.Reachable, public...)
		if selected {
			e.Public = public
			// If the targets differ, the server has changed since the snapshot, and will be reconciled again.
			if public == nil || e.Ports != nil && (e.Ports[0].Number != m.Target || len(e.Ports) != len(m.Listeners())) {
				e.Ports = nil
			}
		}
	}
	if !routed {
		return st.deleteRelayRoute(ctx, s)
	}
	if s.Live() {
		e.Managed, e.UsesAgent = true, e.UsesAgent || s.UsesAgent(m.Policy)
		st.env.CheckRoutes(s, e, m.Keys())
	}
	return st.env.RelayRoutes.Save(ctx, m)
}

// publicPort returns where players reach a routed server, or nil if it lacks its name. It adds any warning to e.
func (st *Strategy) publicPort(s *expose.Snapshot, e *expose.Exposure, m match.Server) []publish.PublicPort {
	p := publish.PublicPort{Addresses: st.env.Services.Blocks(s.Server.Pool).Addresses(m.Port), Port: m.Port, Target: m.Target}
	e.AddError(m.Conflict())
	e.AddError(m.Err)
	if m.Named() {
		if m.Granted == nil {
			return nil
		}
		var host string
		if host, p.Path = route.SplitName(spec.PublicName(m.Granted[0])); host != "" && p.Addresses != nil {
			p.Addresses, p.OwnHost = []string{host}, true
		}
	}
	if p.Addresses == nil && s.Pool != nil {
		e.AddError(event.NoAddress(s.Pool.Name))
	}
	return []publish.PublicPort{p}
}

// deleteRelayRoute is for a server that has no route. While its name is in quarantine, its RelayRoute stays.
func (st *Strategy) deleteRelayRoute(ctx context.Context, s *expose.Snapshot) error {
	r, stored := st.env.RelayRoutes.Get(s.Key)
	if last, _ := st.registry.Last(s.Key); !stored || last.Granted != nil {
		return nil
	}
	// This withdraws a server that still runs in a namespace that is no longer watched, if we may still write there.
	if !s.Is(r.Owner) {
		if _, err := st.env.ConfirmUnused(ctx, s, r.Owner); err != nil && !apierrors.IsForbidden(err) {
			return err
		}
	}
	return st.env.RelayRoutes.Delete(ctx, r)
}

// Release has nothing to free, because Grant has already freed the matches.
func (*Strategy) Release(context.Context, *expose.Snapshot, *expose.Exposure) error { return nil }

// Targets returns the target port of the server's route.
func (st *Strategy) Targets(s *expose.Snapshot) []uint16 {
	if m, routed := st.registry.Get(s.Key); routed && s.Is(m.Owner) {
		return []uint16{m.Target}
	}
	return nil
}
