package controller

import (
	"maps"
	"slices"
	"sync"

	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// routeTable is what the sink has been given, server by server.
type routeTable struct {
	mu       sync.Mutex
	byServer map[discovery.Key][]route.Route // a route.Table for each would take ten times the memory

	// restored is false during the first change. The Secrets of stored routes then go before those that servers only ask for, in case there is no room for all.
	restored bool

	// owners maps a route.Key to its server's key. It is written under mu, but read without it:
	// the sink calls Recheck while it holds a lock of its own, which Apply takes under mu.
	owners sync.Map
}

// reroute brings some servers' routes in line with the caches, in one change. It
// makes no API call, so a slow API server can't keep a route open or closed.
func (c *Controller) reroute(servers ...discovery.Key) {
	t := &c.routes
	t.mu.Lock()
	defer t.mu.Unlock()
	var change route.Change
	secrets := make([][]discovery.Key, len(servers))
	for i, server := range servers {
		s, previous, next := c.snapshot(server), route.Table{}, route.Table{}
		previous.Apply(route.Change{Set: t.byServer[server]})
		for _, strategy := range s.Strategies {
			strategy.Grant(s)
			strategy.Routes(s, previous, next)
		}
		c.withdrawTickets(s, next)
		if c.env.Agents != nil {
			c.assignments.update(server, s.Pod, c.needsAgent(s))
		}
		diff := previous.Diff(next)
		t.update(server, diff, next)
		change.Remove, change.Set = append(change.Remove, diff.Remove...), append(change.Set, diff.Set...)
		if secrets[i] = secretsOf(t.byServer[routeOwner(s)]); t.restored {
			secrets[i] = union(secrets[i], c.desiredSecrets(s))
		}
	}
	if !change.Empty() {
		c.env.Sink.Apply(change)
	}
	for i, server := range servers { // only now, since a pair must outlast the routes that name it
		c.env.Secrets.Use(server, secrets[i])
	}
	t.restored = true
}

// of returns a server's routes.
func (t *routeTable) of(server discovery.Key) []route.Route {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.byServer[server])
}

// update records that diff has made a server's routes next.
func (t *routeTable) update(server discovery.Key, diff route.Change, next route.Table) {
	for _, key := range diff.Remove {
		t.owners.Delete(key)
	}
	for _, r := range diff.Set {
		// If the port has a new owner, the old one must not remove the route later.
		if value, ok := t.owners.Swap(r.Key, server); ok {
			old := value.(discovery.Key)
			t.byServer[old] = slices.DeleteFunc(t.byServer[old], func(other route.Route) bool { return other.Key == r.Key })
		}
	}
	if t.byServer[server] = slices.Collect(maps.Values(next)); len(next) == 0 {
		delete(t.byServer, server)
	}
}
