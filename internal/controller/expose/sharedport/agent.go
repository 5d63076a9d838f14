package sharedport

import (
	"fmt"
	"slices"

	"gameserver.relay/relay/internal/controller/alloc"
	"gameserver.relay/relay/internal/controller/expose"
	"gameserver.relay/relay/internal/controller/spec"
	"gameserver.relay/relay/internal/route"
)

// An edge can't tell an agent from a sidecar on the same port. So the oldest member decides
// whether the port's route has one, and each member decides for itself which of the two it has.

// sidecarOf returns the port of the sidecar or the agent that a policy's routes lead to.
func sidecarOf(s *expose.Snapshot, pool string, p spec.Policy) route.Sidecar {
	policy, _ := s.RoutePolicy(pool, p) // a stored one that can't be read admits nobody
	return policy.Sidecar
}

// checkSidecar says what a member with valid options lacks, if it can't read what a port's route sends.
func checkSidecar(s *expose.Snapshot, b spec.Binding, member spec.Policy) error {
	switch needed := sidecarOf(s, b.Pool, b.Policy); {
	case !needed.On() || needed == sidecarOf(s, b.Pool, member):
		return nil
	case needed != route.DefaultSidecar:
		return fmt.Errorf("the shared port needs a sidecar on port %d", needed)
	default:
		return fmt.Errorf("the shared port needs the agent or a sidecar on port %d", needed)
	}
}

// hadAgent guesses whether a member was served by its agent on a port, when its present options can't tell.
func hadAgent(s *expose.Snapshot, b spec.Binding, m expose.Member) bool {
	_, hasSidecar := m.Server.Options["sidecar"]
	own := spec.Policy{Agent: spec.BoolOption(m.Server, "agent", b.Policy.Agent && !hasSidecar)}
	return s.UsesAgent(own) && !m.Pod.HostNetwork && (m.Server.Published.Endpoint != "" || m.Pool == nil)
}

// UsesAgent reports whether a member's group sends it players through its agent.
func (st *Strategy) UsesAgent(s *expose.Snapshot) bool {
	if st.env.Agents == nil || !s.InGroup || !s.Pod.Runs(s.Server.UID) {
		return false
	}
	group, _ := spec.GroupOf(s.Server)
	m := st.member(s.Server, s.Pod)
	_, pending := st.status(s) // until a new leader has reconciled the group, its routes may be for earlier options
	return slices.ContainsFunc(st.env.Allocator.Held(group), func(a alloc.Allocation) bool {
		return sidecarOf(s, a.Pool, a.Policy) == route.DefaultSidecar && (m.Policy.Agent || (m.Ports == nil || pending != nil) && hadAgent(s, a.Binding, m))
	})
}

// answers reports whether a member has what a port's route needs, and its agent, if it asks for one, serves it.
// The ready label says so too, and outlasts an agent's restart or a new leader. Its own reconcile removes it when that ends.
func (g *groupStrategy) answers(s *expose.Snapshot, b spec.Binding, m expose.Member) bool {
	switch {
	case m.Server.Published.Ready == "true":
		return true
	case m.Ports != nil:
		return checkSidecar(s, b, m.Policy) == nil && (!m.Policy.Agent || g.env.AgentErr(m.Pod) == nil)
	case hadAgent(s, b, m):
		return g.env.AgentErr(m.Pod) == nil
	}
	return !s.UsesAgent(b.Policy)
}

// awaitsAgents reports whether switching a port to the agent now would cut off a member that takes players.
func (g *groupStrategy) awaitsAgents(s *expose.Snapshot, current alloc.Allocation) bool {
	return current.State == alloc.Claimed && sidecarOf(s, current.Pool, current.Policy) != route.DefaultSidecar &&
		slices.ContainsFunc(s.Members, func(m expose.Member) bool {
			return m.Policy.Agent && m.Server.Live() && m.Server.Published.Ready == "true" && g.env.AgentErr(m.Pod) != nil
		})
}
