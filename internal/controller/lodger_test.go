package controller

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"gameserver.relay/relay/internal/discovery"
)

// Heirs are routed again only later, as the controller's queue does it, and in any order.
func TestNoMatchHasTwoHolders(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			ls      = newLodgers()
			lines   = map[match][]discovery.Key{} // who has asked without a break, longest first
			pending []discovery.Key
			name    = rapid.SampledFrom([]string{"a", "b", "c", "d"})
		)
		set := func(key discovery.Key, l *lodger) {
			wants := func(m match) bool { return l != nil && l.pool == m.pool && slices.Contains(l.wanted, m.text) }
			for _, pool := range []string{"p", "q"} {
				for _, text := range []string{"x", "y", "z"} {
					if m := (match{pool, text}); !wants(m) {
						lines[m] = slices.DeleteFunc(lines[m], func(k discovery.Key) bool { return k == key })
					} else if !slices.Contains(lines[m], key) {
						lines[m] = append(lines[m], key)
					}
				}
			}
			pending = append(pending, ls.set(key, l)...)
		}
		t.Repeat(map[string]func(*rapid.T){
			"ask": func(t *rapid.T) {
				l := &lodger{wanted: rapid.SliceOfDistinct(rapid.SampledFrom([]string{"x", "y", "z"}), rapid.ID).Draw(t, "wanted")}
				l.pool = rapid.SampledFrom([]string{"p", "q"}).Draw(t, "pool")
				set(discovery.Key{Name: name.Draw(t, "server")}, l)
			},
			"leave": func(t *rapid.T) { set(discovery.Key{Name: name.Draw(t, "server")}, nil) },
			"inherit": func(t *rapid.T) {
				key := discovery.Key{Name: name.Draw(t, "server")}
				pending = slices.DeleteFunc(pending, func(k discovery.Key) bool { return k == key })
				if l, lodges := ls.get(key); lodges {
					set(key, &lodger{claim: l.claim, wanted: l.wanted})
				}
			},
			"": func(t *rapid.T) {
				holders := map[match]discovery.Key{}
				for _, key := range ls.keys() {
					l, _ := ls.get(key)
					for _, text := range l.matches {
						m := match{l.pool, text}
						require.NotContains(t, holders, m, "it has two holders")
						require.Equal(t, 0, slices.Index(lines[m], key), "%v has %v out of turn", key, m)
						holders[m] = key
					}
				}
				for m, line := range lines {
					if len(line) > 0 && !slices.Contains(pending, line[0]) {
						require.Equal(t, line[0], holders[m], "the first in line for %v", m)
					}
				}
			},
		})
		for _, key := range ls.keys() {
			ls.set(key, nil)
		}
		require.Empty(t, ls.known)
		require.Empty(t, ls.claimers)
	})
}

func TestEndedServerYields(t *testing.T) {
	ls, dying, next := newLodgers(), discovery.Key{Name: "dying"}, discovery.Key{Name: "next"}
	ask := func(key discovery.Key, wanted ...string) (has []string, told []discovery.Key) {
		l := &lodger{wanted: wanted, ended: key == dying}
		told = ls.set(key, l)
		return l.matches, told
	}
	ask(dying, "x", "y")
	has, told := ask(next, "x")
	require.Empty(t, has)
	require.Equal(t, []discovery.Key{dying}, told)
	has, told = ask(dying, "x", "y")
	require.Equal(t, []string{"y"}, has)
	require.Equal(t, []discovery.Key{next}, told)
	has, _ = ask(next, "x")
	require.Equal(t, []string{"x"}, has)
}

func TestOwnNameStaysWithinItsNamespace(t *testing.T) {
	for template, choices := range map[string]map[[2]string]bool{
		"{name}.{namespace}.Example.com": {
			{"", ""}: true, {"realm.ours.example.com", "/ws"}: true,
			{"arena.theirs.example.com", "/ws"}: false, {"", "/ws"}: false, {"a.ours.example.com.evil", ""}: false,
		},
		"/{namespace}/game{id}": {{"", ""}: true, {"", "/ours/game7/ws"}: true, {"", "/theirs/game7"}: false, {"example.com", ""}: false},
	} {
		for choice, allowed := range choices {
			s := &discovery.Server{Key: discovery.Key{Namespace: "ours", Name: "arena-1"}, Host: choice[0], Path: choice[1]}
			_, err := (&Pool{NameTemplate: template}).matches(s)
			require.Equal(t, allowed, err == nil, "%s: %v: %v", template, choice, err)
		}
	}
}
