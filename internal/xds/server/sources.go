package server

import (
	"net/netip"
	"slices"
	"sync"

	"gameserver.relay/relay/internal/xds/resource"
)

// Sources are the public addresses that a leader's edges can send from.
type Sources struct {
	mu       sync.Mutex
	byEdge   map[*resource.Sources]bool
	onChange func([]netip.Addr)
}

// OnChange sets the function that is called with all of the addresses, sorted, when an edge
// adds or withdraws its own. Calls are not concurrent. Call it before SetTable.
func (s *Sources) OnChange(f func([]netip.Addr)) { s.onChange = f }

// add counts an edge's addresses until remove is called.
func (s *Sources) add(edge *resource.Sources) (remove func()) {
	s.update(func() { s.byEdge[edge] = true })
	return func() { s.update(func() { delete(s.byEdge, edge) }) }
}

func (s *Sources) update(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
	var all []netip.Addr
	for edge := range s.byEdge {
		all = append(all, edge.Addresses...)
	}
	slices.SortFunc(all, netip.Addr.Compare)
	s.onChange(slices.Compact(all))
}
