package meter

import (
	"slices"

	"gameserver.relay/relay/internal/route"
)

const (
	// MaxNamespaces are told apart. The traffic of any more is that of OtherNamespaces.
	MaxNamespaces = 1000

	// OtherNamespaces can't be the name of a real one.
	OtherNamespaces = "_other"
)

// NamespaceKey names one of the totals of Namespaces.
type NamespaceKey struct {
	Namespace string // empty for routes that have none
	Protocol  route.Protocol
}

// Namespaces adds up routes' counters by namespace, and keeps what a route has carried after it
// has gone. It only reads the counters, so it costs a packet nothing. The zero value is ready.
// It is not safe for concurrent use.
type Namespaces struct {
	names    map[string]bool
	folded   map[NamespaceKey]*Volume
	tracked  map[*RouteCounters]trackedCounters
	retiring []*RouteCounters
}

type trackedCounters struct {
	key    NamespaceKey
	folded Volume // the part of them that is in some total already
}

// Track has what is added to c from now on count for r's namespace.
func (n *Namespaces) Track(c *RouteCounters, r *route.Route) {
	if n.tracked == nil {
		n.names, n.folded, n.tracked = map[string]bool{}, map[NamespaceKey]*Volume{}, map[*RouteCounters]trackedCounters{}
	}
	key := NamespaceKey{r.Namespace(), r.Protocol}
	switch {
	case key.Namespace == "" || n.names[key.Namespace]:
	case len(n.names) < MaxNamespaces:
		n.names[key.Namespace] = true
	default:
		key.Namespace = OtherNamespaces
	}
	if n.folded[key] == nil {
		n.folded[key] = &Volume{}
	}
	n.tracked[c] = trackedCounters{key, n.fold(c)}
}

// fold brings c's namespace up to date, if it has one, and returns the reading.
func (n *Namespaces) fold(c *RouteCounters) Volume {
	t, ok := n.tracked[c]
	if !ok {
		return Volume{}
	}
	now := c.Volume()
	n.folded[t.key].Add(now.Since(t.folded))
	return now
}

// Retire is for counters that their route no longer has. They are still read until they are Final.
func (n *Namespaces) Retire(c *RouteCounters) { n.retiring = append(n.retiring, c) }

// Sweep lets go of the retired counters that are Final.
func (n *Namespaces) Sweep() {
	n.retiring = slices.DeleteFunc(n.retiring, func(c *RouteCounters) bool {
		if !c.Final.Load() {
			return false
		}
		n.fold(c)
		delete(n.tracked, c)
		return true
	})
}

// Totals has every namespace that has had a route. No count is ever lower than in an earlier result.
func (n *Namespaces) Totals() map[NamespaceKey]*Volume {
	totals := make(map[NamespaceKey]*Volume, len(n.folded))
	for key, v := range n.folded {
		totals[key] = new(*v)
	}
	for c, t := range n.tracked {
		totals[t.key].Add(c.Volume().Since(t.folded))
	}
	return totals
}
