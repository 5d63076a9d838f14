package rule

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/route"
)

func TestDrainPicksBackends(t *testing.T) {
	hosts := Hosts{"game.internal": {netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("10.0.0.2")}}
	for _, c := range []struct{ to, drain, want string }{ // want is for the second port
		{"10.0.0.1:7000-7002", "true", "[] [10.0.0.1:7001]"},
		{"10.0.0.1:7000-7002", "10.0.0.1:7001", "[] [10.0.0.1:7001]"},
		{"10.0.0.1:7000-7002", "10.0.0.1:7002", "[10.0.0.1:7001] []"},
		{"game.internal:7000-7002+10.0.0.3:7000-7002", "Game.Internal:7000-7002", "[10.0.0.3:7001] [10.0.0.1:7001 10.0.0.2:7001]"},
		{"game.internal:7000-7002", "10.0.0.2:7000-7001", "[10.0.0.1:7001] [10.0.0.2:7001]"},
		{"game.internal:7000-7002+10.0.0.1:7000-7002", "game.internal:7001", "[] [10.0.0.1:7001 10.0.0.2:7001]"},
		{"10.0.0.1:7000-7002", "10.0.0.2:7001", "refused"},
		{"10.0.0.1:7000-7002", "10.0.0.1:7002-7003", "refused"},
		{"game.internal:7000-7002", "gane.internal:7001", "refused"},
	} {
		r, err := Parse("udp/20000-20002=" + c.to)
		require.NoError(t, err)
		require.NoError(t, r.Drain.add(c.drain))
		got := "refused"
		if r.Drain.check(r.Targets) == nil {
			rt := r.route(route.Key{Port: 20001}, hosts)
			got = fmt.Sprint(rt.Backends, rt.Draining)
		}
		assert.Equal(t, c.want, got, "%+v", c)
	}
}
