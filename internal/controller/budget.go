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

// resize reports whether a server's route may have a new size. If not, it keeps the old one.
func (b *budget) resize(key discovery.Key, size int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	const advice = "so this server's can't be added or grow until there is room: shorten the annotations " + discovery.TokensAnnotation
	growth := size - b.byServer[key]
	switch {
	case b.byNamespace[key.Namespace]+growth > namespaceBudget:
		b.refusals[key] = problemf(ReasonBudgetSpent, "the routes by token or name of namespace %s may take %d MiB, %s", key.Namespace, namespaceBudget>>20, advice)
	case b.total+growth > installBudget:
		b.refusals[key] = problemf(ReasonBudgetSpent, "the routes by token or name of all pools may take %d MiB, %s", installBudget>>20, advice)
	default:
		b.total += growth
		if b.byServer[key] = size; size == 0 {
			delete(b.byServer, key)
		}
		if b.byNamespace[key.Namespace] += growth; b.byNamespace[key.Namespace] == 0 {
			delete(b.byNamespace, key.Namespace)
		}
		delete(b.refusals, key)
		return true
	}
	return false
}

// refusal is that of the server's last resize, or nil.
func (b *budget) refusal(key discovery.Key) *problem {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.refusals[key]
}

// withinBudget returns next if there is room for it. Otherwise the server stays
// as it was, but for the matches that it has withdrawn.
func (c *Controller) withinBudget(v view, old matchedServer, next *matchedServer) *matchedServer {
	if next == nil || old.pool != "" && (next.owner != old.owner || next.pool != old.pool) {
		c.budget.resize(v.key, 0)
		old = matchedServer{}
	}
	switch {
	case next == nil || c.budget.resize(v.key, routeSize(v.route(next.claim), next.wanted)):
		return next
	case old.pool == "":
		return nil
	}
	next.claim, next.wanted = old.claim, common(next.wanted, old.wanted)
	return next
}
