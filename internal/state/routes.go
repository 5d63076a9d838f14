package state

import (
	"maps"
	"slices"

	"gameserver.relay/relay/internal/route"
)

// Routes is a route.Sink that saves what one source gives it, and passes it on.
type Routes struct {
	route.Sink
	store *Store
}

// Restore gives sink the saved routes, except those that taken says another
// source has. It reports whether there were any, and returns the sink to feed.
func (s *Store) Restore(sink route.Sink, taken func(route.Key) bool) (r Routes, restored bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.routes, func(key route.Key, _ route.Route) bool { return taken(key) })
	s.inherited = map[route.Key]bool{}
	for key := range s.routes {
		s.inherited[key] = true
	}
	sink.Apply(route.Change{Set: slices.Collect(maps.Values(s.routes))})
	return Routes{sink, s}, len(s.routes) > 0
}

// Apply writes a change before it takes effect, so the file is never behind.
func (r Routes) Apply(c route.Change) {
	if c.Empty() {
		return
	}
	s := r.store
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, set := range c.Set {
		delete(s.inherited, set.Key)
	}
	s.routes.Apply(c)
	if s.writer == nil {
		s.discard()
	}
	s.write(encodeChange(c))
	r.Sink.Apply(c)
}

// Confirm says that the source has given all its routes. Any other that was restored is removed.
func (r Routes) Confirm() {
	r.store.mu.Lock()
	gone := slices.Collect(maps.Keys(r.store.inherited))
	r.store.inherited = nil
	r.store.mu.Unlock()
	r.Apply(route.Change{Remove: gone})
}
