package sharedport

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gameserver.relay/relay/internal/controller/alloc"
	"gameserver.relay/relay/internal/controller/expose"
	"gameserver.relay/relay/internal/controller/expose/ownports"
	"gameserver.relay/relay/internal/controller/k8s"
	"gameserver.relay/relay/internal/controller/publish"
	"gameserver.relay/relay/internal/controller/spec"
	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// groupStrategy is a group's only strategy. It is ownports, with many backends and ports that follow a rollout.
type groupStrategy struct {
	*ownports.Strategy
	env       *expose.Env
	setStatus func(group discovery.Key, status groupStatus)
}

// Ensure allocates the group's ports, and keeps those on which a terminating member may still have players.
func (g *groupStrategy) Ensure(ctx context.Context, s *expose.Snapshot, e *expose.Exposure) error {
	unpaired, err := g.retarget(ctx, s, e.Desired.Ports)
	if err != nil {
		return err
	}
	options := e.Desired.Options.Policy
	err = g.Allocate(ctx, s, e, unpaired, func(current alloc.Allocation, target uint16) spec.Policy {
		policy := spec.Policy{
			IPFamily: options.IPFamily, Route: options.Route, RetentionSeconds: options.RetentionSeconds,
			Agent:    options.Agent && !g.awaitsAgents(s, current),
			Lock:     options.Lock,
			PortName: spec.DeclaredName(e.Desired.Ports, target),
			Fixed:    true,                            // so that the port outlives a moment with no members
			Isolated: s.Pool.Defaults.Policy.Isolated, // the members' default, in case the pool is removed
		}
		if current.State != alloc.Released && current.Target == target {
			policy.FirstTarget = current.Policy.FirstTarget
		}
		return policy
	})
	if err != nil {
		return err
	}
	for _, a := range ownports.Kept(s) {
		draining := func(m expose.Member) bool {
			return !m.Server.Live() && slices.Contains(publish.Ports(m.Server), a.Port)
		}
		if a.State == alloc.Claimed && !slices.ContainsFunc(e.Allocations, a.SamePort) && slices.ContainsFunc(s.Members, draining) {
			e.Allocations = append(e.Allocations, a)
		}
	}
	return nil
}

// Routes adds routes that balance over the members.
func (g *groupStrategy) Routes(s *expose.Snapshot, previous, next route.Table) {
	for _, a := range ownports.Kept(s) {
		if awaitsCertificates(s, a) {
			continue
		}
		r := route.Route{Kind: route.Plain, Exhaustive: true}
		r.Backends, r.Draining = g.backends(s, a.Binding)
		r.Owner = fmt.Sprint(a.Owner.Key, "/", cmp.Or(a.Policy.FirstTarget, a.Target)) // unchanged by a new target, so sessions survive it
		for _, r.Key = range ownports.Listeners(s, a) {
			next[r.Key] = s.Route(a.Binding, r, previous)
		}
	}
}

// awaitsCertificates reports whether a port was retained from earlier members, and the new ones ask for TLS that it doesn't have.
// The port is claimed again only once their Secrets are good, and mustn't serve them in plain text meanwhile.
func awaitsCertificates(s *expose.Snapshot, a alloc.Allocation) bool {
	m := primary(s.Members)
	return m != nil && m.Policy.Secrets != "" && a.State != alloc.Claimed && a.Protocols[route.TCP] && a.Policy.Secrets != m.Policy.Secrets
}

// UsesAgent is false, because a group has no Pod of its own. Each member answers for itself.
func (*groupStrategy) UsesAgent(*expose.Snapshot) bool { return false }

// Sync passes the outcome on to the members.
func (g *groupStrategy) Sync(ctx context.Context, s *expose.Snapshot, e *expose.Exposure) error {
	err := g.Strategy.Sync(ctx, s, e)
	status := groupStatus{ports: e.Ports, public: e.Reachable, unrouted: e.Unrouted, failed: e.Failed, err: e.Err}
	for _, a := range e.Allocations {
		status.bindings = append(status.bindings, a.Binding)
	}
	if m := primary(s.Members); m != nil {
		status.primary, status.pool = m.Server.Key, m.Server.Pool
	}
	g.setStatus(s.Key, status)
	return err
}

// Release releases or retains the unused ports, once no Pod publishes them.
func (g *groupStrategy) Release(ctx context.Context, s *expose.Snapshot, e *expose.Exposure) error {
	return g.EachUnused(ctx, s, e, func(a alloc.Allocation) error {
		state, err := g.NextState(ctx, s, e, a, false)
		if err != nil || state == a.State && a.Stored {
			return err
		}
		if err := g.withdrawFormerMembers(ctx, a); err != nil {
			return err
		}
		return g.SetState(ctx, a, state)
	})
}

// withdrawFormerMembers withdraws the Pods that publish a group's port and that no reconcile
// of their own will correct, such as those that left while no controller ran.
func (g *groupStrategy) withdrawFormerMembers(ctx context.Context, a alloc.Allocation) error {
	servers, err := g.env.Cluster.FetchPublished(ctx, discovery.PlainPod.Name, a.Owner.Namespace)
	if apierrors.IsForbidden(err) { // its namespace is being deleted, and our Role with it
		return nil
	}
	for _, s := range servers {
		if served := g.env.Cluster.Watches(s) && g.env.Pools[s.Pool] != nil; served || !s.Live() || !g.publishes(s, a) {
			continue
		}
		if err := k8s.IgnoreNotFound(g.env.Publisher.Withdraw(ctx, s)); err != nil {
			return err
		}
		g.env.Publisher.Forget(s.Key)
	}
	return err
}

// publishes reports whether a Pod publishes a group's port. The address identifies it for a Pod that
// no longer names the group, and the group for one whose pool has been removed along with its address.
func (g *groupStrategy) publishes(s *discovery.Server, a alloc.Allocation) bool {
	group, _ := spec.GroupOf(s)
	addresses := g.env.Services.Blocks(a.Pool).Addresses(a.Port)
	return slices.ContainsFunc(publish.Endpoints(s), func(e discovery.Endpoint) bool {
		return e.Port == a.Port && (group == a.Owner.Key || slices.Contains(addresses, e.Address))
	})
}
