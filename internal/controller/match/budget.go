package match

import (
	"math"
	"sync"

	"gameserver.relay/relay/internal/controller/event"
	"gameserver.relay/relay/internal/discovery"
)

// A new edge gets all its routes in one xDS message, which has 128 MiB for them, or gets none. The number
// of ports bounds the plain routes, but a pool can have any number of multiplexed ones.
const (
	namespaceBudget = 64 << 20
	installBudget   = 96 << 20

	// headroom is how far beyond both a server that has a route can go by changing its options, as by a
	// longer deny list. What is left of the message holds 30,000 ports on both protocols, or 12,000 that have four ticket keys.
	headroom = 8 << 20
)

// Budget limits the bytes of the multiplexed routes, and of the lists of withdrawn players. It is safe for concurrent use.
type Budget struct {
	mu          sync.Mutex
	byServer    map[discovery.Key]int
	byNamespace map[string]int
	total       int

	refusals sync.Map // discovery.Key to error
}

// NewBudget returns a Budget of which nothing is spent.
func NewBudget() *Budget {
	return &Budget{byServer: map[discovery.Key]int{}, byNamespace: map[string]int{}}
}

// Admit returns next, the server's new state, if there is room for its route. Otherwise a new server
// gets nil, and one that has a route, old, gains no match. A nil next frees the server's share.
func (b *Budget) Admit(key discovery.Key, old Server, next *Server, size func(*Server) int) *Server {
	if next == nil || old.Pool != "" && (next.Owner != old.Owner || next.Pool != old.Pool) {
		_ = b.resize(key, 0, 0) // only growth is refused
		old = Server{}
	}
	var err error
	if next != nil {
		err = b.resize(key, size(next), 0)
	}
	if err == nil {
		b.refusals.Delete(key)
		return next
	}
	b.refusals.Store(key, err)
	if old.Pool == "" {
		return nil
	}
	next.LimitTo(old)
	if b.resize(key, size(next), headroom) != nil {
		next.Binding, next.Classifier = old.Binding, old.Classifier
		_ = b.resize(key, size(next), 0) // it can only have shrunk
	}
	return next
}

// Restore charges for a route that an earlier leader was serving, even beyond the budgets, because it may have
// players. It can be larger than that leader reckoned, if a pool's options or the release have changed.
func (b *Budget) Restore(key discovery.Key, size int) {
	_ = b.resize(key, size, math.MaxInt-installBudget) // nothing exceeds that
}

// Refusal returns an event.Warning if the last Admit gave the server less than it asked for.
func (b *Budget) Refusal(key discovery.Key) error {
	value, _ := b.refusals.Load(key)
	err, _ := value.(error)
	return err
}

// resize gives a server's route a new size, unless that grows it to more than extra beyond a budget.
func (b *Budget) resize(key discovery.Key, size, extra int) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	const advice = "so this server's can't be added or grow until there is room: shorten the annotations " + discovery.TokensAnnotation +
		" and " + discovery.WithdrawnTicketsAnnotation
	growth := size - b.byServer[key]
	switch {
	case growth <= 0:
	case b.byNamespace[key.Namespace]+growth > namespaceBudget+extra:
		return event.Warnf(event.ReasonBudgetSpent, "the routes by token, name or ticket of namespace %s may take %d MiB, %s", key.Namespace, namespaceBudget>>20, advice)
	case b.total+growth > installBudget+extra:
		return event.Warnf(event.ReasonBudgetSpent, "the routes by token, name or ticket of all pools may take %d MiB, %s", installBudget>>20, advice)
	}
	b.total += growth
	if b.byServer[key] = size; size == 0 {
		delete(b.byServer, key)
	}
	if b.byNamespace[key.Namespace] += growth; b.byNamespace[key.Namespace] == 0 {
		delete(b.byNamespace, key.Namespace)
	}
	return nil
}
