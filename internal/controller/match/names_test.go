package match

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"gameserver.relay/relay/internal/controller/spec"
	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/wire/preread"
)

// The edge's own matching is the reference: a name is refused exactly when some connection would match it and one in use.
func TestNamesInUseShareNoConnection(t *testing.T) {
	const poolAddress = "pool.b"
	dialled := []string{"a", "b", "x.a", "y.a", "xa", "x.x.a", "y.x.a", "y.b", poolAddress}
	// A route has its name, and the host above a wildcard.
	routes := func(name match, matches []string) bool {
		return slices.Contains(matches, name.text) || slices.Contains(matches, spec.PublicName(name.text))
	}
	hosts, paths := []string{"", "a", "b", "x.a", "xa", "x.x.a", "*.a", "*.x.a", "*.y.a", "*.b", poolAddress}, []string{"", "/x", "/xy", "/x/y", "/x/z", "/x/y/z"}
	connections := map[string][][]string{} // the names that each matches, by its host
	for _, host := range dialled {
		for _, path := range paths {
			connections[host] = append(connections[host], slices.Collect(preread.Name{Host: host, Path: path}.Matches()))
		}
	}
	shareConnection := func(a, b match) bool {
		hostless := a.text[0] == '/' || b.text[0] == '/'
		for _, host := range dialled {
			for _, matches := range connections[host] {
				if a.pool == b.pool && (!hostless || host == poolAddress) && routes(a, matches) && routes(b, matches) {
					return true
				}
			}
		}
		return false
	}
	rapid.Check(t, func(t *rapid.T) {
		x, used, refused := newNameIndex(), map[match]bool{}, map[match]bool{}
		free := func(name match) bool {
			for other := range used {
				if other != name && shareConnection(name, other) {
					return false
				}
			}
			return true
		}
		names := rapid.Custom(func(t *rapid.T) match {
			return match{rapid.SampledFrom([]string{"p", "q"}).Draw(t, "pool"), rapid.SampledFrom(hosts).Draw(t, "host") + rapid.SampledFrom(paths).Draw(t, "path")}
		}).Filter(func(name match) bool { return name.text != "" })
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				name := names.Draw(t, "name")
				host, _ := route.SplitName(name.text)
				require.Equal(t, free(name), x.add(name, nameUse{namespace: "games", anyHost: host == poolAddress || host == "*.b"}))
				if refused[name] = !free(name); !refused[name] {
					used[name] = true
				}
			},
			"remove": func(t *rapid.T) {
				name := names.Draw(t, "name")
				var blocked []match
				for other := range refused {
					if refused[other] && other != name && !free(other) {
						blocked = append(blocked, other)
					}
				}
				delete(used, name)
				delete(refused, name)
				freed := x.remove(name)
				for _, other := range blocked {
					require.Equal(t, free(other), slices.Contains(freed, other), "%v", other)
				}
			},
		})
		for name := range refused {
			x.remove(name)
		}
		require.Equal(t, newNameIndex(), x)
	})
}

func TestPublishedNameMayOverlapOnlyItsOwnNamespace(t *testing.T) {
	x, lobby, game := newNameIndex(), match{"p", "play.example.com"}, match{"p", "play.example.com/game1"}
	require.True(t, x.add(lobby, nameUse{namespace: "ours"}))
	require.False(t, x.add(game, nameUse{namespace: "ours"}))
	require.False(t, x.add(game, nameUse{namespace: "theirs", published: true}))
	require.True(t, x.add(game, nameUse{namespace: "ours", published: true}))
	require.False(t, x.add(game, nameUse{namespace: "theirs"}), "the next in line doesn't inherit the overlap")
}

func TestLongNameTakesBoundedRoom(t *testing.T) {
	const labels, segments = 128, 128
	x, name := newNameIndex(), strings.Repeat("a.", labels-1)+"a"+strings.Repeat("/a", segments)
	require.True(t, x.add(match{"p", name}, nameUse{namespace: "ours"}))
	require.Less(t, len(x.counts), 20*segments)
	require.False(t, x.add(match{"p", "*.a.a.a.a.a.a.a.a"}, nameUse{namespace: "theirs"}), "the longest wildcard still overlaps it")
}
