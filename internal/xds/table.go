package xds

import (
	"sync"
	"time"

	"github.com/envoyproxy/go-control-plane/pkg/cache/types"
	"github.com/envoyproxy/go-control-plane/pkg/cache/v3"
	"github.com/envoyproxy/go-control-plane/pkg/resource/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"gameserver.relay/relay/internal/route"
)

// tickInterval is how often the table looks for overdue edges, and offers
// refused resources again.
const tickInterval = 500 * time.Millisecond

// Table is the routes of one controller for as long as it leads, and what each
// edge has made of them. It is a route.Sink.
type Table struct {
	options ServerOptions

	mu       sync.Mutex
	clusters *cache.LinearCache
	all      *cache.LinearCache // listeners
	plain    *cache.LinearCache // the listeners that any proxy can serve
	entries  map[route.Key]entry
	keys     map[string]route.Key // by listener name
	edges    map[*edge]struct{}
	awaited  map[route.Key]string // routes that aren't in effect, and what Err last said of each
	changed  func(route.Key)
	offered  time.Time
}

type entry struct {
	listener, cluster string // their names
	plain             bool
}

// NewTable returns an empty table, which edges won't see until it is offered.
func (s *Server) NewTable() *Table {
	return &Table{
		options:  s.options,
		clusters: cache.NewLinearCache(resource.ClusterType),
		all:      cache.NewLinearCache(resource.ListenerType),
		plain:    cache.NewLinearCache(resource.ListenerType),
		entries:  map[route.Key]entry{},
		keys:     map[string]route.Key{},
		edges:    map[*edge]struct{}{},
		awaited:  map[route.Key]string{},
		changed:  func(route.Key) {},
	}
}

// OnChange has changed told when Err may have a new answer for a route. It is
// called with the table locked, and so must not call the table.
func (t *Table) OnChange(changed func(route.Key)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.changed = changed
}

// Apply makes a change, and sends it to the edges.
func (t *Table) Apply(c route.Change) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, key := range c.Remove {
		t.remove(key)
	}
	for _, r := range c.Set {
		t.remove(r.Key)
		e := entry{listener: listenerName(r.Key), cluster: clusterName(r), plain: !needsRelay(r)}
		t.entries[r.Key], t.keys[e.listener] = e, r.Key
		listener := compact(encodeListener(r))
		t.put(t.clusters, e.cluster, compact(encodeCluster(r)))
		t.put(t.all, e.listener, listener)
		if e.plain {
			t.put(t.plain, e.listener, listener)
		}
	}
	for e := range t.edges {
		e.flush()
	}
}

func (t *Table) remove(key route.Key) {
	e, ok := t.entries[key]
	if !ok {
		return
	}
	t.put(t.clusters, e.cluster, nil)
	t.put(t.all, e.listener, nil)
	if e.plain {
		t.put(t.plain, e.listener, nil)
	}
	delete(t.entries, key)
	delete(t.keys, e.listener)
	delete(t.awaited, key)
}

// put sets or deletes a resource, and marks it for the edges that follow its cache.
func (t *Table) put(c *cache.LinearCache, name string, r types.Resource) {
	// These fail only in answering a watch, and no watch is ever left open.
	if r == nil {
		_ = c.DeleteResource(name)
	} else {
		_ = c.UpdateResource(name, r)
	}
	for e := range t.edges {
		for _, f := range e.feeds() {
			if f.cache == c {
				f.mark(name)
			}
		}
	}
}

// compact returns a message that encodes as m does, but is only those bytes.
// As a tree of structs, a listener takes five times the memory.
func compact(m proto.Message) types.Resource {
	var bytes emptypb.Empty
	bytes.ProtoReflect().SetUnknown(pack(m).GetValue())
	return &bytes
}

// Err is nil once an edge holds the route, and every other edge either holds it
// too or has had its time. Until then it is route.ErrPending, or, if no edge
// holds the route and one has refused it, that edge's reason.
func (t *Table) Err(key route.Key) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	err := t.err(key, time.Now())
	if _, exists := t.entries[key]; exists && err != nil {
		t.awaited[key] = err.Error()
	}
	return err
}

func (t *Table) err(key route.Key, now time.Time) error {
	entry, exists := t.entries[key]
	// Edges that are still looking for a new leader are waited for too.
	waiting := now.Sub(t.offered) < min(lastBackoff, t.options.AckTimeout)
	var (
		held    bool
		refusal error
	)
	for e := range t.edges {
		s := e.standing(entry)
		if s.since.IsZero() {
			held = true
			continue
		}
		waiting = waiting || now.Sub(s.since) < t.options.AckTimeout
		if s.refusal != nil && (refusal == nil || s.refusal.Error() < refusal.Error()) { // the same one each time
			refusal = s.refusal
		}
	}
	switch {
	case exists && held && !waiting:
		return nil
	case exists && !held && refusal != nil:
		return refusal
	}
	return route.ErrPending
}

// review tells of each awaited route whose Err has changed.
func (t *Table) review() {
	now := time.Now()
	for key, last := range t.awaited {
		if err := t.err(key, now); err == nil || err.Error() != last {
			delete(t.awaited, key)
			t.changed(key)
		}
	}
}

func (t *Table) tick() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for e := range t.edges {
		e.tick()
	}
	t.review()
}
