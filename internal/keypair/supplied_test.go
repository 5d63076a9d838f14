package keypair_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/keypair"
	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/test/testca"
)

type noDataPath struct{}

func (noDataPath) Apply(route.Change)  {}
func (noDataPath) Err(route.Key) error { return nil }

func somePair(t *testing.T) *keypair.Pair {
	c := testca.New().Issue("a.example.com")
	p, err := keypair.Parse(c.CertPEM, c.KeyPEM)
	require.NoError(t, err)
	return p
}

func naming(port uint16, names ...string) route.Route {
	return route.Route{Key: route.Key{Protocol: route.TCP, Port: port}, Certificates: names}
}

func TestSuppliedPairStaysWhileItsControllerOrARouteHasIt(t *testing.T) {
	s := keypair.NewSupplied(new(keypair.Store))
	sink := s.Watch(noDataPath{})
	for _, name := range []string{"secret:a", "secret:b", "secret:unused"} {
		s.Set(name, somePair(t))
	}
	sink.Apply(route.Change{Set: []route.Route{naming(1, "secret:a", "secret:b"), naming(2, "secret:a")}})
	assert.True(t, s.Has("secret:unused"), "its route may be about to come")
	for name := range s.Export() {
		s.Remove(name)
	}
	assert.False(t, s.Has("secret:unused"))

	s.Set("secret:b", somePair(t))
	sink.Apply(route.Change{Remove: []route.Key{naming(1).Key, naming(2).Key}, Set: []route.Route{naming(3, "secret:a")}})
	assert.True(t, s.Has("secret:a"))
	sink.Apply(route.Change{Set: []route.Route{naming(3)}})
	assert.False(t, s.Has("secret:a"))
	assert.True(t, s.Has("secret:b"), "it was supplied again")
}

func TestImportKeepsOnlyWhatTheInheritedRoutesName(t *testing.T) {
	var before, after keypair.Store
	for _, name := range []string{"secret:a", "secret:unused", "file:a"} {
		before.Set(name, somePair(t))
	}
	s := keypair.NewSupplied(&after)
	require.NoError(t, s.Import(keypair.NewSupplied(&before).Export()))
	s.Watch(noDataPath{}).Apply(route.Change{Set: []route.Route{naming(1, "secret:a")}})
	assert.Equal(t, []string{"secret:a"}, slices.Collect(maps.Keys(after.All())))
	assert.True(t, before.Get("secret:a").Equal(after.Get("secret:a")))

	assert.Error(t, s.Import(map[string][]byte{"secret:a": []byte("damaged")}))
	assert.Error(t, s.Import(map[string][]byte{"file:a": somePair(t).PEM()}))
}
