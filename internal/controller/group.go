package controller

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"gameserver.relay/relay/internal/discovery"
)

// A group is the Pods of a namespace that share a port. It is reconciled as one
// server that has many backends, and each member then publishes what it was offered.
// No object's name has a colon, so its key is no real server's.
const groupPrefix = "shared:"

var groupKind = &discovery.Kind{Name: "SharedPort"}

func isGroup(key discovery.Key) bool { return strings.HasPrefix(key.Name, groupPrefix) }

// groupOf returns the key of a server's group, and whether it has one.
func groupOf(s *discovery.Server) (discovery.Key, bool) {
	var o ServerOptions
	if s == nil || s.Kind == discovery.GameServer || s.Options["shared"] == "" || o.set("shared", s.Options["shared"]) != nil {
		return discovery.Key{}, false
	}
	return discovery.Key{Namespace: s.Namespace, Name: groupPrefix + o.shared}, true
}

type member struct {
	*discovery.Server
	pod discovery.Pod
}

// groups is who is in which group, and what each group has been offered.
type groups struct {
	mu      sync.Mutex
	groupOf map[discovery.Key]discovery.Key
	members map[discovery.Key]map[discovery.Key]bool
	offers  map[discovery.Key]offer
	former  map[discovery.Key]bool // servers that may still publish a port which wasn't their own
}

func newGroups() *groups {
	return &groups{
		groupOf: map[discovery.Key]discovery.Key{}, members: map[discovery.Key]map[discovery.Key]bool{},
		offers: map[discovery.Key]offer{}, former: map[discovery.Key]bool{},
	}
}

// regroup puts a server that has changed in its group, and returns the groups that this concerns.
func (c *Controller) regroup(key discovery.Key) (concerned []discovery.Key) {
	g := c.groups
	g.mu.Lock()
	defer g.mu.Unlock()
	if old, was := g.groupOf[key]; was {
		if delete(g.members[old], key); len(g.members[old]) == 0 {
			delete(g.members, old)
		}
		delete(g.groupOf, key)
		g.former[key], concerned = true, append(concerned, old)
	}
	s, _ := c.cluster.Get(key)
	if group, is := groupOf(s); is && c.pools[s.Pool] != nil && !c.pools[s.Pool].kind().Shared() {
		if g.members[group] == nil {
			g.members[group] = map[discovery.Key]bool{}
		}
		g.groupOf[key], g.members[group][key], concerned = group, true, append(concerned, group)
		delete(g.former, key)
	}
	return concerned
}

func (g *groups) keys(group discovery.Key) []discovery.Key {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Collect(maps.Keys(g.members[group]))
}

// members returns the oldest first.
func (c *Controller) members(group discovery.Key) (members []member) {
	for _, key := range c.groups.keys(group) {
		s, pod := c.get(key)
		if now, _ := groupOf(s); now == group && c.pools[s.Pool] != nil && pod.Runs(s.UID) {
			members = append(members, member{s, pod})
		}
	}
	slices.SortFunc(members, func(a, b member) int { return cmp.Or(cmp.Compare(a.Created, b.Created), cmp.Compare(a.Name, b.Name)) })
	return members
}

// standFor makes a server and a Pod of a group. It has the ports and options of
// the oldest member whose own are good, so neither a newcomer nor a mistake changes them.
func (c *Controller) standFor(group discovery.Key, members []member) (*discovery.Server, discovery.Pod) {
	if len(members) == 0 {
		return nil, discovery.Pod{}
	}
	uid := types.UID(group.Name)
	pod := discovery.Pod{Owner: uid, IPs: members[0].pod.IPs}
	for _, m := range members {
		if _, err := c.pools[m.Pool].Defaults.of(m.Server); err == nil && m.Live() {
			s := *m.Server
			s.Key, s.Kind, s.UID, s.Phase, s.Ignored = group, groupKind, uid, discovery.Allocated, nil
			return &s, pod
		}
	}
	return nil, pod
}

// setOffer keeps a group's offer for its members, and returns those who must hear that it has changed.
func (g *groups) setOffer(group discovery.Key, o offer) []discovery.Key {
	g.mu.Lock()
	old := g.offers[group]
	if g.offers[group] = o; len(g.members[group]) == 0 {
		delete(g.offers, group)
	}
	g.mu.Unlock()
	if reflect.DeepEqual(old, o) {
		return nil
	}
	return g.keys(group)
}

func (g *groups) offer(group discovery.Key) (offer, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	o, ok := g.offers[group]
	return o, ok
}

func (g *groups) markFormer(key discovery.Key) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.former[key] = true
}

func (g *groups) isFormer(key discovery.Key) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.former[key]
}

func (g *groups) forget(key discovery.Key) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.former, key)
}
