package controller

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// routes is what the sink has been given, server by server.
type routes struct {
	sink route.Sink

	mu       sync.Mutex
	byServer map[discovery.Key][]route.Route // a Table for each would take ten times the memory

	// Written under mu, but read without it: the sink asks while it holds a lock
	// of its own, which Apply takes under mu.
	servers sync.Map // route.Key to discovery.Key
}

func newRoutes(sink route.Sink) *routes {
	return &routes{sink: sink, byServer: map[discovery.Key][]route.Route{}}
}

// reroute brings some servers' routes in line with the caches, in one change. It
// makes no API call, so a slow API server can't keep a route open or closed.
func (c *Controller) reroute(servers ...discovery.Key) {
	rs := c.routes
	rs.mu.Lock()
	defer rs.mu.Unlock()
	var change route.Change
	for _, server := range servers {
		v, before := c.view(server), route.Table{}
		before.Apply(route.Change{Set: rs.byServer[server]})
		next := v.table(v.kept(), before)
		if r, matched := c.matchedRoute(v, before); matched {
			next[r.Key] = r
		}
		diff := before.Diff(next)
		for _, key := range diff.Remove {
			rs.servers.Delete(key)
		}
		for _, r := range diff.Set {
			// If the port has changed hands, its last owner must not remove the route later.
			if value, ok := rs.servers.Swap(r.Key, server); ok {
				last := value.(discovery.Key)
				rs.byServer[last] = slices.DeleteFunc(rs.byServer[last], func(old route.Route) bool { return old.Key == r.Key })
			}
		}
		if rs.byServer[server] = slices.Collect(maps.Values(next)); len(next) == 0 {
			delete(rs.byServer, server)
		}
		change.Remove, change.Set = append(change.Remove, diff.Remove...), append(change.Set, diff.Set...)
	}
	if !change.Empty() {
		rs.sink.Apply(change)
	}
}

// err returns route.ErrPending or a problem, unless all the routes are in effect.
func (rs *routes) err(t route.Table) (pending error) {
	for _, key := range slices.SortedFunc(maps.Keys(t), route.Key.Compare) {
		if err := rs.sink.Err(key); errors.Is(err, route.ErrPending) {
			pending = err
		} else if err != nil {
			return problemf(ReasonUnavailable, "the relay can't listen on %s: %w", key, err)
		}
	}
	return pending
}
