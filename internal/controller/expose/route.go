package expose

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"gameserver.relay/relay/internal/controller/event"
	"gameserver.relay/relay/internal/controller/spec"
	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// BindGrace is how long a port may be unavailable before its server is withdrawn
// or moved. A process that is exiting holds a port for less.
const BindGrace = 3 * time.Second

// Route returns a binding's plain route to the given backends. The caller sets its Key and Owner, and then calls spec.Trim.
func (s *Snapshot) Route(b spec.Binding, ready, draining []netip.AddrPort) route.Route {
	policy, err := route.ParsePolicy(b.Policy.Route)
	if err != nil { // a later release wrote it, and it may be a restriction, so no new session is admitted
		ready, draining = nil, append(draining, ready...)
	}
	switch {
	case s.UsesAgent(b):
		policy.Sidecar = route.DefaultSidecar // which is all that an edge knows of an agent
	case b.Policy.Agent: // agents have been turned off, and the game expects neither a sidecar nor a header
		policy.Sidecar, policy.Header = route.NoSidecar, route.NoHeader
	}
	var defaults route.Policy
	if pool := s.pools[b.Pool]; pool != nil {
		defaults = pool.Defaults.Route
	}
	r := route.Route{Kind: route.Plain, Name: s.Key.String(), Policy: policy.AsTenantOf(defaults), Backends: ready, Draining: draining}
	if r.Policy.Sidecar.On() {
		r.Tenant = s.Key.Namespace
	}
	return r
}

// UsesAgent reports whether a binding's routes lead to an agent.
func (s *Snapshot) UsesAgent(b spec.Binding) bool { return b.Policy.Agent && s.hasAgents }

// PodRoute returns a binding's route to the snapshot's Pod, which must be running. previous has the route that it replaces.
func (s *Snapshot) PodRoute(b spec.Binding, key route.Key, previous route.Table) route.Route {
	r := s.Route(b, b.Policy.Backends(s.Pod, b.PodPort()), nil)
	r.Key, r.Closed = key, s.closed(b, previous[key].Closed)
	r.Owner = fmt.Sprintf("%s/%s/%s", b.Owner.UID, s.Pod.UID, netip.AddrPortFrom(s.Pod.IPs[0], b.PodPort()))
	r.Policy.Balance, r.Policy.MaxAge = 0, 0 // a pool's defaults for these are for shared ports
	return r
}

// closed reports whether a binding's routes admit nobody.
func (s *Snapshot) closed(b spec.Binding, wasClosed bool) bool {
	switch {
	case b.Policy.Isolated || s.Is(b.Owner) && spec.Isolated(s.Server):
		return true
	case !b.Policy.OnlyAllocated:
		return false
	case s.Is(b.Owner) && s.Server.Phase != discovery.Ended:
		return s.Server.Phase != discovery.Allocated
	}
	// An ended server no longer says whether it was allocated, so its route
	// stays as it was. After a restart that is open, in case it has players.
	return wasClosed
}

// RouteErr returns nil if all the routes are in effect, and otherwise route.ErrPending or an event.Warning.
func (env *Env) RouteErr(keys []route.Key) (pending error) {
	for _, key := range slices.SortedFunc(slices.Values(keys), route.Key.Compare) {
		if err := env.Sink.Err(key); errors.Is(err, route.ErrPending) {
			pending = err
		} else if err != nil {
			return event.Warnf(event.ReasonPortUnavailable, "the relay can't listen on %s: %w", key, err)
		}
	}
	return pending
}

// CheckRoutes records in e whether the edges hold a server's routes.
func (env *Env) CheckRoutes(s *Snapshot, e *Exposure, keys []route.Key) {
	err := env.RouteErr(keys)
	e.Unrouted = e.Unrouted || err != nil
	if event.IsWarning(err) {
		e.AddError(err)
		e.Failed = env.Events.WarningAge(s.Key, event.ReasonPortUnavailable) >= BindGrace
		env.ReconcileQueue.AddAfter(s.Key, BindGrace)
	}
}

// AgentErr says why no agent serves a running Pod, or returns nil if one does. The install must have agents.
func (env *Env) AgentErr(pod discovery.Pod) error {
	return env.Agents.Err(pod.Placement.Node, string(pod.UID))
}
