package controller

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"gameserver.relay/relay/internal/discovery"
)

// member is a running Pod of a group.
type member struct {
	*discovery.Server
	pod   discovery.Pod
	pool  *Pool            // nil if it has been removed
	ports []discovery.Port // nil without a pool, or if it can't have what it asks for
}

// members returns the oldest first.
func (c *Controller) members(group discovery.Key) (members []member) {
	for _, key := range c.groups.keys(group) {
		s, pod := c.get(key)
		if now, _ := c.servedGroup(s); now != group || !pod.Runs(s.UID) {
			continue
		}
		m := member{Server: s, pod: pod, pool: c.pools[s.Pool]}
		if m.pool != nil {
			m.ports, _, _ = c.wishes(view{key: key, server: s, pod: pod, pool: m.pool}) // its own reconcile reports the error
		}
		members = append(members, m)
	}
	slices.SortFunc(members, func(a, b member) int { return cmp.Or(cmp.Compare(a.Created, b.Created), cmp.Compare(a.Name, b.Name)) })
	return members
}

// model returns the live member whose pool, ports and options a group has, if any. That is
// the oldest whose own are good, so neither a newcomer nor a mistake changes them. If none
// are, the group has the oldest's mistake, and like any server goes on as it was.
func model(members []member) *member {
	i := slices.IndexFunc(members, func(m member) bool { return m.Live() && (m.ports != nil || m.pool == nil) })
	if i < 0 {
		i = slices.IndexFunc(members, member.Live)
	}
	if i < 0 {
		return nil
	}
	return &members[i]
}

// standFor makes a server and a Pod of a group.
func standFor(group discovery.Key, members []member) (*discovery.Server, discovery.Pod) {
	if len(members) == 0 {
		return nil, discovery.Pod{}
	}
	uid, m := types.UID(group.Name), model(members)
	if m == nil {
		return nil, discovery.Pod{Owner: uid, IPs: members[0].pod.IPs}
	}
	s := *m.Server
	s.Key, s.Kind, s.UID, s.Phase, s.Ignored = group, groupKind, uid, discovery.Allocated, nil
	return &s, discovery.Pod{Owner: uid, IPs: m.pod.IPs}
}

// fits reports whether a member has asked for what a claim would send it.
func (m member) fits(c claim) bool {
	switch {
	case m.Pool != c.pool:
		return false
	case m.pool == nil:
		return true
	case m.ports == nil: // a mistake lets no Pod in, and puts none out
		return slices.Contains(publishedPorts(m.Server), c.port)
	}
	return hasTarget(m.ports, c.target)
}

// isolated holds whatever else is wrong with the member.
func (m member) isolated(c claim) bool {
	if m.pool == nil {
		return isolation(m.Server, c.policy.Isolated)
	}
	return isolation(m.Server, m.pool.Defaults.policy.Isolated)
}

// share gives a member its group's offer, unless none of that would lead to it.
func (o *offer) share(group offer, s *discovery.Server, ports []discovery.Port) {
	overlaps := slices.ContainsFunc(ports, func(p discovery.Port) bool { return hasTarget(group.ports, p.Number) })
	switch {
	case group.ports == nil || group.pool == s.Pool && overlaps:
		o.ports, o.unrouted, o.broken, o.trouble = group.ports, group.unrouted, group.broken, group.trouble
	case group.model == s.Key: // it has changed, and the group is about to follow
	case group.pool != s.Pool:
		o.broken, o.trouble = true, problemf(reasonBadOption, "the shared port is in pool %q, as an older Pod has it, so this one gets no new sessions", group.pool)
	default:
		o.broken, o.trouble = true, problemf(reasonBadOption, "the shared port leads to ports %v, as an older Pod has it, so this one gets no new sessions", targets(group.ports))
	}
}

// withdrawStrays withdraws the Pods that publish a group's port, and that no reconcile
// of their own will put right: they may have left while no controller ran.
func (c *Controller) withdrawStrays(ctx context.Context, cl claim) error {
	servers, err := c.cluster.FetchPublished(ctx, discovery.PlainPod.Name, cl.owner.Namespace)
	if apierrors.IsForbidden(err) { // its namespace is being deleted, and our Role with it
		return nil
	}
	for _, s := range servers {
		if served := c.cluster.Watches(s) && c.pools[s.Pool] != nil; served || !s.Live() || !c.publishes(s, cl) {
			continue
		}
		if err := ignoreNotFound(c.publisher.withdraw(ctx, s)); err != nil {
			return err
		}
		c.publisher.forget(s.Key)
	}
	return err
}

// publishes reports whether a Pod names a group's port. The address tells for one that
// no longer names the group, and the group for one whose pool has taken the address with it.
func (c *Controller) publishes(s *discovery.Server, cl claim) bool {
	group, _ := groupOf(s)
	addresses := addressesOf(c.frontsOf(cl.pool), cl.port)
	return slices.ContainsFunc(publishedEndpoints(s), func(e discovery.Endpoint) bool {
		return e.Port == cl.port && (group == cl.owner.Key || slices.Contains(addresses, e.Address))
	})
}

func hasTarget(ports []discovery.Port, number uint16) bool {
	return slices.ContainsFunc(ports, func(p discovery.Port) bool { return p.Number == number })
}
