package match

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/types"

	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// manyPlayers is a valid annotation of nearly the greatest length.
func manyPlayers(prefix string) string {
	var players []string
	for i := range route.MaxWithdrawnLength/8 - 1 {
		players = append(players, fmt.Sprintf("%s%06d", prefix, i))
	}
	return strings.Join(players, "\n")
}

func TestOnlyAValidListLetsAPlayerBackIn(t *testing.T) {
	w, key := NewWithdrawnTickets(NewBudget()), discovery.Key{Namespace: "games", Name: "arena"}
	for i, step := range []struct {
		owner       types.UID
		annotations []string
		players     string
		admits      bool
		err         string
	}{
		{"a", []string{"alice,\x00"}, "alice", false, "takes no new players"},
		{"a", []string{"bob"}, "bob", true, ""},
		{"a", []string{"carol,\x00"}, "bob\ncarol", true, "stays so"},
		{"a", nil, "bob\ncarol", true, ""},
		{"a", []string{"alice", "bob,alice", ""}, "alice\nbob", true, ""},
		{"a", []string{manyPlayers("p")}, manyPlayers("p"), true, ""},
		{"a", []string{manyPlayers("a"), manyPlayers("b")}, manyPlayers("p") + "\na000000", true, "32768 bytes together"},
		{"b", nil, "", false, ""},
		{"b", []string{""}, "", true, ""},
	} {
		players, admits := w.Update(key, step.owner, step.annotations, 2)
		assert.Equal(t, step.players, players, i)
		if assert.Equal(t, step.admits, admits, i); step.err == "" {
			assert.NoError(t, w.Err(key), i)
		} else {
			assert.ErrorContains(t, w.Err(key), step.err, i)
		}
	}
}

func TestWithdrawnListsAreWithinTheBudget(t *testing.T) {
	const routes = 128 // the most that a server can have
	w, list := NewWithdrawnTickets(NewBudget()), []string{manyPlayers("p")}
	key := func(i int) discovery.Key { return discovery.Key{Namespace: "games", Name: fmt.Sprint(i)} }
	fit := namespaceBudget / (routes * len(list[0]))
	for i := range fit + 1 {
		players, admits := w.Update(key(i), "uid", list, routes)
		assert.Equal(t, i < fit, admits)
		assert.Equal(t, i < fit, players != "")
	}
	assert.ErrorContains(t, w.Err(key(fit)), "no room")

	w.Forget(key(0))
	_, admits := w.Update(key(fit), "uid", list, routes)
	assert.True(t, admits)
}
