package route_test

import (
	"net/netip"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"gameserver.relay/relay/internal/route"
)

// addresses are few, so that networks nest and collide.
var addresses = rapid.Custom(func(t *rapid.T) netip.Addr {
	first := rapid.Byte().Draw(t, "first")
	if rapid.Bool().Draw(t, "v4") {
		return netip.AddrFrom4([4]byte{first})
	}
	return netip.AddrFrom16([16]byte{first})
})

var prefixes = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) netip.Prefix {
	return netip.PrefixFrom(addresses.Draw(t, "addr"), rapid.IntRange(0, 8).Draw(t, "bits"))
}), 0, 6)

func TestAPlayerMustPassBothPolicies(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		player, want := addresses.Draw(t, "player"), true
		draw := func() route.Policy {
			allow, deny := prefixes.Draw(t, "allow"), prefixes.Draw(t, "deny")
			has := func(p netip.Prefix) bool { return p.Contains(player) }
			want = want && (len(allow) == 0 || slices.ContainsFunc(allow, has)) && !slices.ContainsFunc(deny, has)
			return route.Policy{Allow: route.NetworksOf(allow...), Deny: route.NetworksOf(deny...)}
		}
		merged := draw().WithDefaults(draw())
		require.Equal(t, want, merged.Admits(player))
	})
}

func TestAnOptionThatIsOffBeatsItsDefault(t *testing.T) {
	own, err := route.ParsePolicy("packet-rate=0 proxy-protocol=OFF sidecar=false")
	require.NoError(t, err)
	defaults, err := route.ParsePolicy("packet-rate=5 session-rate=7 proxy-protocol=v2 sidecar=true")
	require.NoError(t, err)
	assert.Equal(t, "session-rate=7 packet-rate=off proxy-protocol=off sidecar=false", own.WithDefaults(defaults).String())
	assert.False(t, own.NeedsRelay())
	assert.True(t, defaults.NeedsRelay())
}

// This fails for a new field of Policy that has no row in the table of options,
// and for a new list or limit that a tenant could loosen.
func TestNoFieldOfAPolicyIsForgotten(t *testing.T) {
	restrictive := map[reflect.Type]any{
		reflect.TypeFor[route.Networks](): route.NetworksOf(netip.MustParsePrefix("192.0.2.0/24")),
		reflect.TypeFor[route.Limit]():    1,
		reflect.TypeFor[route.Age]():      time.Hour,

		reflect.TypeFor[route.Destinations](): destinations(t, "192.0.2.0/24"),
	}
	for field := range reflect.TypeFor[route.Policy]().Fields() {
		if field.Name == "Tenant" {
			continue
		}
		t.Run(field.Name, func(t *testing.T) {
			var p, unset route.Policy
			sample, isRestriction := restrictive[field.Type]
			switch {
			case field.Name == "Health":
				sample = route.HealthCheck{
					Kind: route.CheckUDP, Port: 1, Send: "a", Expect: "b", Interval: route.HealthInterval(time.Hour), Timeout: route.HealthTimeout(time.Second), Rise: 1, Fall: 1,
				}
			case field.Name == "ALPN":
				sample = "h2,http/1.1"
			case !isRestriction:
				sample = 1
			}
			reflect.ValueOf(&p).Elem().FieldByIndex(field.Index).Set(reflect.ValueOf(sample).Convert(field.Type))

			parsed, err := route.ParsePolicy(p.String())
			require.NoError(t, err)
			assert.Equal(t, p, parsed)
			assert.Equal(t, p, p.WithDefaults(unset))
			assert.Equal(t, p, unset.WithDefaults(p))
			assert.Equal(t, p, unset.AsTenantOf(p))
			if field.Name == "Outbound" { // which only the operator can turn on
				assert.Equal(t, unset, p.AsTenantOf(unset).Flatten())
			} else {
				assert.Equal(t, p, p.AsTenantOf(unset).Flatten())
			}
			if field.Name == "OutboundRate" { // an edge has no flag for it, so the pool's is the only ceiling
				assert.Equal(t, p, route.Policy{OutboundRate: route.Unlimited}.AsTenantOf(p))
			} else if isRestriction {
				assert.Equal(t, route.Policy{Tenant: p.Restrictions()}, p.AsTenantOf(unset))
				assert.Equal(t, p, p.Restrictions().Policy())
			}
		})
	}
}

func TestOnlyOptionsWithAnEffectNeedARelay(t *testing.T) {
	for text, want := range map[string]bool{
		"": false, "balance=round-robin": false, "max-connection-age=1h": false, "balance=least-sessions max-connection-age=off": false,
		"balance=hash": true, "balance=round-robin max-connection-age=1h": true, "proxy-protocol=v1": true, "sidecar=true": true, "allow=": true,
		"tcp-path=kernel": false, "health-check=tcp": false, "outbound=192.0.2.1 outbound-rate=5": false,
	} {
		p, err := route.ParsePolicy(text)
		require.NoError(t, err)
		assert.Equal(t, want, p.NeedsRelay(), text)
	}
}

func FuzzParsePolicy(f *testing.F) {
	f.Add("allow=10.0.0.0/8,::1,::ffff:1.2.3.0/120 deny=10.1.2.3 packet-rate=200 proxy-protocol=v2-every sidecar=true")
	f.Add("outbound=0.0.0.0/0,10.1.2.3/16,::ffff:0:0/95 outbound-rate=5 tcp-path=kernel")
	f.Add("allow= deny=fe80::1%eth0 max-server-sessions=-1")
	f.Fuzz(func(t *testing.T, text string) {
		if p, err := route.ParsePolicy(text); err == nil {
			again, err := route.ParsePolicy(p.String())
			require.NoError(t, err)
			require.Equal(t, p, again)
		}
	})
}
