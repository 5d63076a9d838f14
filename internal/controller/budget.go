package controller

import (
	"cmp"
	"encoding/base64"
	"slices"
	"sync"
	"time"

	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// A new edge gets every route in one xDS message, of up to 128 MiB, or else none. Ports bound
// the other routes, but a pool can have any number of matched servers.
const (
	namespaceBudget = 64 << 20
	installBudget   = 96 << 20

	// Servers that may have players can go this far beyond both. A new leader needs that, since it can't
	// tell which tokens the last one refused. What is left of the message holds 30,000 ports on both protocols.
	reserve = 8 << 20

	// budgetRetry is slow, since looking again means reading the tokens again.
	budgetRetry = 10 * time.Second
)

// budget counts the bytes of the matched servers' routes.
type budget struct {
	mu          sync.Mutex
	byServer    map[discovery.Key]int
	byNamespace map[string]int
	total       int
	overdrawn   int // what namespaces have beyond their own budgets, which mustn't come out of the others' room
	refusals    map[discovery.Key]*problem
}

func newBudget() *budget {
	return &budget{byServer: map[discovery.Key]int{}, byNamespace: map[string]int{}, refusals: map[discovery.Key]*problem{}}
}

// routeSize is no less than the route takes in xDS, where its server's name stands several times.
func routeSize(r route.Route, matches []string) int {
	size := 640 + 6*len(r.Name) + len(r.Policy.String())
	for _, match := range matches {
		size += base64.StdEncoding.EncodedLen(len(match)) + 1
	}
	return size
}

// resize gives a server's route a new size, unless that grows it to more than extra beyond a budget.
func (b *budget) resize(key discovery.Key, size, extra int) *problem {
	b.mu.Lock()
	defer b.mu.Unlock()
	const advice = "so this server's can't be added or grow until there is room: shorten the annotations " + discovery.TokensAnnotation
	growth := size - b.byServer[key]
	spent := b.byNamespace[key.Namespace]
	switch {
	case growth <= 0:
	case spent+growth > namespaceBudget+extra:
		return problemf(ReasonBudgetSpent, "the routes by token or name of namespace %s may take %d MiB, %s", key.Namespace, namespaceBudget>>20, advice)
	case b.total+growth > installBudget+max(extra, b.overdrawn):
		return problemf(ReasonBudgetSpent, "the routes by token or name of all pools may take %d MiB, %s", installBudget>>20, advice)
	}
	b.total += growth
	b.overdrawn += max(spent+growth, namespaceBudget) - max(spent, namespaceBudget)
	if b.byServer[key] = size; size == 0 {
		delete(b.byServer, key)
	}
	if b.byNamespace[key.Namespace] += growth; b.byNamespace[key.Namespace] == 0 {
		delete(b.byNamespace, key.Namespace)
	}
	return nil
}

// booking is the room that a server's route needs.
type booking struct {
	key  discovery.Key
	size int
}

// book holds room for servers that may have players. The smallest come first, so that
// if there isn't room for all, as few as can be are left out.
func (b *budget) book(bookings []booking) {
	slices.SortStableFunc(bookings, func(x, y booking) int { return cmp.Compare(x.size, y.size) })
	for _, wanted := range bookings {
		_ = b.resize(wanted.key, wanted.size, reserve) // withinBudget tells those left out
	}
}

func (b *budget) holds(key discovery.Key) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.byServer[key] > 0
}

func (b *budget) setRefusal(key discovery.Key, refusal *problem) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.refusals[key] = refusal; refusal == nil {
		delete(b.refusals, key)
	}
}

// refusal says why the server doesn't have all that it asked for, or is nil.
func (b *budget) refusal(key discovery.Key) *problem {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.refusals[key]
}

// bookPublished holds room for those of the servers that the last leader published.
func (c *Controller) bookPublished(servers []discovery.Key) {
	var bookings []booking
	for _, key := range servers {
		v := c.view(key)
		if v.server == nil || v.server.Published.Ready == "" {
			continue
		}
		if m := c.nextMatched(v, matchedServer{}); m != nil {
			bookings = append(bookings, booking{key, routeSize(v.route(m.claim), m.wanted)})
		}
	}
	c.budget.book(bookings)
}

// withinBudget returns next if there is room for it. Otherwise a new server gets
// nothing, and one that is served gains no match.
func (c *Controller) withinBudget(v view, old matchedServer, next *matchedServer) *matchedServer {
	if next == nil || old.pool != "" && (next.owner != old.owner || next.pool != old.pool) {
		_ = c.budget.resize(v.key, 0, 0) // only growth is refused
		old = matchedServer{}
	}
	if next == nil {
		c.budget.setRefusal(v.key, nil)
		return nil
	}
	resize := func(extra int) *problem {
		return c.budget.resize(v.key, routeSize(v.route(next.claim), next.wanted), extra)
	}
	refusal := resize(0)
	if refusal != nil && old.pool == "" && c.budget.holds(v.key) { // it has grown since it was booked
		refusal = resize(reserve)
	}
	c.budget.setRefusal(v.key, refusal)
	switch {
	case refusal == nil:
		return next
	case old.pool == "":
		_ = c.budget.resize(v.key, 0, 0)
		return nil
	}
	if next.wanted = common(next.wanted, old.wanted); resize(reserve) != nil {
		next.claim = old.claim
		_ = resize(0) // it can only have shrunk
	}
	return next
}
