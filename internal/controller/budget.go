package controller

import (
	"encoding/base64"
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

	// Servers that may have players can go this far beyond both. A new leader needs that: it
	// can't tell which tokens the last one refused, and admits those before later servers.
	reservePercent = 25

	// budgetRetry is slow, since looking again means reading the tokens again.
	budgetRetry = 10 * time.Second
)

// budget counts the bytes of the matched servers' routes.
type budget struct {
	mu          sync.Mutex
	byServer    map[discovery.Key]int
	byNamespace map[string]int
	total       int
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

// resize gives a server's route a new size, unless that grows it to more than extraPercent beyond a budget.
func (b *budget) resize(key discovery.Key, size, extraPercent int) *problem {
	b.mu.Lock()
	defer b.mu.Unlock()
	const advice = "so this server's can't be added or grow until there is room: shorten the annotations " + discovery.TokensAnnotation
	growth := size - b.byServer[key]
	exceeds := func(spent, budget int) bool { return growth > 0 && spent+growth > budget+budget/100*extraPercent }
	switch {
	case exceeds(b.byNamespace[key.Namespace], namespaceBudget):
		return problemf(ReasonBudgetSpent, "the routes by token or name of namespace %s may take %d MiB, %s", key.Namespace, namespaceBudget>>20, advice)
	case exceeds(b.total, installBudget):
		return problemf(ReasonBudgetSpent, "the routes by token or name of all pools may take %d MiB, %s", installBudget>>20, advice)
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
	resize := func(extraPercent int) *problem {
		return c.budget.resize(v.key, routeSize(v.route(next.claim), next.wanted), extraPercent)
	}
	inherited := old.pool == "" && v.server != nil && v.server.Published.Ready != ""
	refusal := resize(0)
	if refusal != nil && inherited {
		refusal = resize(reservePercent)
	}
	c.budget.setRefusal(v.key, refusal)
	switch {
	case refusal == nil:
		return next
	case old.pool == "":
		return nil
	}
	if next.wanted = common(next.wanted, old.wanted); resize(reservePercent) != nil {
		next.claim = old.claim
		_ = resize(0) // it can only have shrunk
	}
	return next
}
