package controller

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// budgeted asks for tokens on behalf of servers, as reroute does.
type budgeted struct{ *Controller }

func (c budgeted) ask(key discovery.Key, tokens []string) (has []string, routed bool) {
	return c.askWith(key, tokens, policy{})
}

func (c budgeted) askWith(key discovery.Key, tokens []string, options policy) (has []string, routed bool) {
	v := view{key: key, pod: discovery.Pod{IPs: []netip.Addr{netip.MustParseAddr("10.0.0.1")}}}
	next := &matchedServer{wanted: tokens}
	next.terms = terms{pool: "matches", owner: owner{Key: key, uid: types.UID(key.Name)}, policy: options}
	var old matchedServer
	if known := c.matched.known[key]; known != nil {
		old = *known
	}
	if tokens == nil {
		next = nil
	}
	if next = c.withinBudget(v, old, next); next == nil {
		delete(c.matched.known, key)
		return nil, false
	}
	c.matched.known[key] = next
	return next.wanted, true
}

// fill adds servers until one is refused, and returns that one.
func (c budgeted) fill(namespace string, tokens []string) (key discovery.Key, n int) {
	for ; n < 10_000; n++ {
		key = discovery.Key{Namespace: namespace, Name: fmt.Sprint("game-", n)}
		if _, routed := c.ask(key, tokens); !routed {
			break
		}
	}
	return key, n
}

func newBudgeted() budgeted {
	return budgeted{&Controller{budget: newBudget(), matched: newMatchedServers()}}
}

// mostTokens is all that the annotation has room for.
func mostTokens() (most []string) {
	for i := range maxTokensLength / 25 {
		most = append(most, fmt.Sprintf("%016d", i))
	}
	return most
}

func TestOneNamespaceLeavesRoomForOthers(t *testing.T) {
	c, most := newBudgeted(), mostTokens()
	refused, n := c.fill("greedy", most)
	assert.InDelta(t, 2000, n, 50)
	require.Equal(t, ReasonBudgetSpent, c.budget.refusal(refused).reason)
	assert.ErrorContains(t, c.budget.refusal(refused), "of namespace greedy")

	modest := discovery.Key{Namespace: "modest", Name: "game"}
	has, _ := c.ask(modest, most[:2])
	assert.Equal(t, most[:2], has)

	last, n := c.fill("second", most)
	assert.InDelta(t, 1000, n, 50)
	require.Equal(t, ReasonBudgetSpent, c.budget.refusal(last).reason)
	assert.ErrorContains(t, c.budget.refusal(last), "of all pools")
	c.fill("third", most[:1])

	has, _ = c.ask(modest, most[1:])
	assert.Equal(t, most[1:2], has, "it keeps a token, loses the one that it withdrew, and gains none")
	assert.ErrorContains(t, c.budget.refusal(modest), discovery.TokensAnnotation)

	c.ask(discovery.Key{Namespace: "greedy", Name: "game-0"}, nil)
	has, _ = c.ask(modest, most[1:])
	assert.Equal(t, most[1:], has)
	assert.Nil(t, c.budget.refusal(modest))

	for key := range c.matched.known {
		c.ask(key, nil)
	}
	assert.Zero(t, c.budget.total)
	assert.Empty(t, c.budget.byServer)
	assert.Empty(t, c.budget.byNamespace)
}

// published is n servers of a namespace that each ask for the same tokens.
type published struct {
	namespace string
	n         int
	tokens    []string
}

// takeOver admits the servers as a new leader does, oldest first, and counts each namespace's routes.
func (c budgeted) takeOver(groups ...published) (routed map[string]int) {
	each := func(do func(discovery.Key, []string)) {
		for _, g := range groups {
			for i := range g.n {
				do(discovery.Key{Namespace: g.namespace, Name: fmt.Sprint("played-", i)}, g.tokens)
			}
		}
	}
	var bookings []booking
	each(func(key discovery.Key, tokens []string) {
		bookings = append(bookings, booking{key, routeSize(route.Route{Name: key.String()}, tokens)})
	})
	c.budget.book(bookings)
	routed = map[string]int{}
	each(func(key discovery.Key, tokens []string) {
		if _, ok := c.ask(key, tokens); ok {
			routed[key.Namespace]++
		}
	})
	return routed
}

func TestNewLeaderKeepsPublishedServersBeyondTheBudget(t *testing.T) {
	c, most := newBudgeted(), mostTokens()
	routed := c.takeOver(published{"games", 2600, most})
	assert.InDelta(t, 2250, routed["games"], 20, "a label, which a tenant can write, gets no more than the reserve")

	first := discovery.Key{Namespace: "games", Name: "played-0"}
	for _, tokens := range [][]string{most, most[:5]} {
		has, _ := c.ask(first, tokens)
		assert.Equal(t, tokens, has)
		assert.Nil(t, c.budget.refusal(first))
	}
	has, _ := c.ask(first, most[:6])
	assert.Equal(t, most[:5], has)

	_, n := c.fill("second", most)
	assert.InDelta(t, 1000, n, 50, "the reserve isn't taken from other namespaces")
	assert.LessOrEqual(t, c.budget.total, installBudget+reserve)

	for key := range c.matched.known {
		c.ask(key, nil)
	}
	assert.Zero(t, c.budget.total)
	assert.Zero(t, c.budget.overdrawn)
}

func TestNewLeaderLeavesOutTheLargestRoutes(t *testing.T) {
	c, most := newBudgeted(), mostTokens()
	routed := c.takeOver(published{"greedy", 2500, most}, published{"greedy-too", 2500, most}, published{"modest", 1000, most[:10]})
	assert.Equal(t, 1000, routed["modest"])
	assert.InDelta(t, installBudget+reserve, c.budget.total, 64<<10)
}

func TestOptionsChangeWhileTokensAreRefused(t *testing.T) {
	c, most := newBudgeted(), mostTokens()
	key := discovery.Key{Namespace: "games", Name: "arena"}
	c.askWith(key, most[:1], policy{Isolated: true})
	c.fill("games", most)

	has, _ := c.askWith(key, most, policy{})
	assert.Equal(t, most[:1], has)
	assert.NotNil(t, c.budget.refusal(key))
	assert.False(t, c.matched.known[key].policy.Isolated)
}
