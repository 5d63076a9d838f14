package sharedport

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"gameserver.relay/relay/internal/controller/expose"
	"gameserver.relay/relay/internal/controller/spec"
	"gameserver.relay/relay/internal/discovery"
)

var groupKind = &discovery.Kind{Name: "SharedPort"}

// GroupSnapshot reads the caches for a key that is a group's. Its server is a copy of its primary member,
// under the group's name, and its Pod runs for as long as any member's does.
func (st *Strategy) GroupSnapshot(group discovery.Key) (s *expose.Snapshot, isGroup bool) {
	if !spec.IsGroup(group) {
		return nil, false
	}
	s = &expose.Snapshot{Key: group, Allocations: st.env.Allocator.Held(group), Strategies: []expose.Strategy{st.group}}
	s.Members = st.runningMembers(group)
	var (
		server *discovery.Server
		pod    discovery.Pod
		uid    = types.UID(group.Name)
	)
	if m := primary(s.Members); m != nil {
		server, pod = new(*m.Server), discovery.Pod{Owner: uid, IPs: m.Pod.IPs, HostNetwork: m.Pod.HostNetwork}
		server.Key, server.Kind, server.UID, server.Phase = group, groupKind, uid, discovery.Allocated
	} else if len(s.Members) > 0 {
		pod = discovery.Pod{Owner: uid, IPs: s.Members[0].Pod.IPs}
	}
	st.env.SetServer(s, server, pod)
	return s, true
}

// runningMembers returns the oldest first.
func (st *Strategy) runningMembers(group discovery.Key) (members []expose.Member) {
	st.mu.Lock()
	keys := slices.Collect(maps.Keys(st.members[group]))
	st.mu.Unlock()
	for _, key := range keys {
		server, pod := st.env.Lookup(key)
		if current, _ := st.env.ServedGroup(server); current != group || !pod.Runs(server.UID) {
			continue
		}
		members = append(members, st.member(server, pod))
	}
	slices.SortFunc(members, func(a, b expose.Member) int {
		return cmp.Or(cmp.Compare(a.Server.Created, b.Server.Created), cmp.Compare(a.Server.Name, b.Server.Name))
	})
	return members
}

// member reads the options of a running Pod. Its own reconcile reports any error in them.
func (st *Strategy) member(server *discovery.Server, pod discovery.Pod) expose.Member {
	m := expose.Member{Server: server, Pod: pod, Pool: st.env.Pools[server.Pool]}
	if m.Pool != nil {
		if d, _ := st.env.Desired(&expose.Snapshot{Key: server.Key, Server: server, Pod: pod, Pool: m.Pool, Strategies: st.env.Strategies}); d.Ports != nil {
			m.Ports, m.Policy = d.Ports, d.Options.Policy
		}
	}
	return m
}

// primary returns the live member whose pool, ports and options the group takes, or nil. That is the
// oldest whose options are valid, so that neither a new Pod nor a mistake changes the group. If none
// is valid it is the oldest, and the group keeps what it had, as any server with invalid options does.
func primary(members []expose.Member) *expose.Member {
	i := slices.IndexFunc(members, func(m expose.Member) bool { return m.Server.Live() && (m.Ports != nil || m.Pool == nil) })
	if i < 0 {
		i = slices.IndexFunc(members, func(m expose.Member) bool { return m.Server.Live() })
	}
	if i < 0 {
		return nil
	}
	return &members[i]
}
