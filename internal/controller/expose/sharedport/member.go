// Package sharedport exposes many Pods behind one public port.
//
// The Pods that share a port are the members of a group. A group is reconciled under a key of its own, as one
// server that has ports of its own and many backends. Each member then publishes the group's ports.
package sharedport

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"gameserver.relay/relay/internal/controller/event"
	"gameserver.relay/relay/internal/controller/expose"
	"gameserver.relay/relay/internal/controller/expose/ownports"
	"gameserver.relay/relay/internal/controller/spec"
	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// Strategy is a member's. It also keeps track of the groups.
type Strategy struct {
	env   *expose.Env
	group *groupStrategy

	mu          sync.Mutex
	memberships map[discovery.Key]membership             // by member
	members     map[discovery.Key]map[discovery.Key]bool // by group
	statuses    map[discovery.Key]groupStatus            // by group
}

// New returns the strategy. Groups get their ports through ports.
func New(env *expose.Env, ports *ownports.Strategy) *Strategy {
	st := &Strategy{
		env:         env,
		memberships: map[discovery.Key]membership{},
		members:     map[discovery.Key]map[discovery.Key]bool{},
		statuses:    map[discovery.Key]groupStatus{},
	}
	st.group = &groupStrategy{Strategy: ports, env: env, setStatus: st.setStatus}
	return st
}

// Selects takes a Pod that names a group.
func (*Strategy) Selects(_ *expose.Snapshot, o *spec.Options) bool { return o.Shared != "" }

// Ports returns those that the pool carries.
func (*Strategy) Ports(s *expose.Snapshot, o *spec.Options) ([]discovery.Port, error) {
	return s.Pool.RelayedPorts(s.Server, s.Pod, o)
}

// Ensure gives a member its group's ports, unless none of them would lead to it.
func (st *Strategy) Ensure(_ context.Context, s *expose.Snapshot, e *expose.Exposure) error {
	group, err := st.status(s)
	if err != nil {
		return err
	}
	paired := podPorts(group.bindings, e.Desired.Ports)
	overlaps := slices.ContainsFunc(group.bindings, func(b spec.Binding) bool {
		return paired[b.Port] != 0 && slices.Contains(spec.Targets(group.ports), b.Target)
	})
	var lacks error
	for _, b := range group.bindings {
		lacks = cmp.Or(lacks, checkSidecar(s, b, e.Desired.Options.Policy))
	}
	const consequence = "as an older Pod has it, so this one gets no new sessions"
	switch {
	case group.ports == nil || group.pool == s.Server.Pool && overlaps && lacks == nil:
		e.Ports, e.Unrouted, e.Failed = group.ports, group.unrouted, group.failed
		for _, p := range group.public {
			p.PodPort = paired[p.Port]
			e.Public = append(e.Public, p)
		}
		return group.err
	case group.primary == s.Key: // it has changed, and the group is about to follow
		return nil
	case group.pool != s.Server.Pool:
		err = fmt.Errorf("the shared port is in pool %q, %s", group.pool, consequence)
	case lacks != nil && s.Pod.HostNetwork:
		err = fmt.Errorf("this Pod is on the host network, and %w, %s", lacks, consequence)
	case lacks != nil:
		err = fmt.Errorf("%w, %s", lacks, consequence)
	default:
		err = fmt.Errorf("the shared port leads to ports %v, %s", spec.Targets(group.ports), consequence)
	}
	e.Failed = true
	return event.Warn(event.ReasonInvalidOption, err)
}

// Grant has nothing to give.
func (*Strategy) Grant(*expose.Snapshot) {}

// Routes adds none, because they are the group's.
func (*Strategy) Routes(*expose.Snapshot, route.Table, route.Table) {}

// Sync adds the group's ports.
func (st *Strategy) Sync(_ context.Context, s *expose.Snapshot, e *expose.Exposure) error {
	if !s.Live() || !s.InGroup {
		return nil
	}
	group, err := st.status(s)
	e.Managed, e.Reachable = true, append(e.Reachable, group.public...)
	e.UsesAgent = e.UsesAgent || st.UsesAgent(s)
	return err
}

// Release has nothing to free, because the ports are the group's.
func (*Strategy) Release(context.Context, *expose.Snapshot, *expose.Exposure) error { return nil }

// Targets returns those of the member's group.
func (st *Strategy) Targets(s *expose.Snapshot) (targets []uint16) {
	if group, _ := spec.GroupOf(s.Server); s.InGroup {
		for _, a := range st.env.Allocator.Held(group) {
			targets = append(targets, a.Target)
		}
	}
	return targets
}
