package route_test

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"gameserver.relay/relay/internal/route"
)

func destinations(t require.TestingT, text string) route.Destinations {
	d, err := route.ParseDestinations(text)
	require.NoError(t, err)
	return d
}

// landmarks are a few addresses, each with the internal network that it is in, if any.
var landmarks = map[string]string{
	"8.8.8.8": "", "11.0.0.1": "", "172.32.0.1": "", "168.63.129.17": "", "203.0.113.7": "", "2001:db8::1": "", "2003::1": "",
	"0.0.0.0": "0.0.0.0/8", "10.0.0.1": "10.0.0.0/8", "10.200.0.1": "10.0.0.0/8", "100.100.100.200": "100.64.0.0/10",
	"127.0.0.1": "127.0.0.0/8", "168.63.129.16": "168.63.129.16/32", "169.254.169.254": "169.254.0.0/16", "172.31.0.1": "172.16.0.0/12",
	"192.0.0.192": "192.0.0.0/24", "192.168.1.1": "192.168.0.0/16", "224.0.0.1": "224.0.0.0/3", "255.255.255.255": "224.0.0.0/3",
	"::1": "::/3", "64:ff9b::a00:1": "::/3", "2002:a00:1::": "2002::/16", "fd00:ec2::254": "8000::/1", "fe80::1": "8000::/1", "ff02::1": "8000::/1",
}

// networksAround are networks of any size around the landmarks, so that they nest with each other and with the internal ones.
var networksAround = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) netip.Prefix {
	addr := netip.MustParseAddr(rapid.SampledFrom(slices.Sorted(maps.Keys(landmarks))).Draw(t, "addr"))
	return netip.PrefixFrom(addr, rapid.IntRange(0, addr.BitLen()).Draw(t, "bits")).Masked()
}), 0, 5)

func listing(t require.TestingT, networks []netip.Prefix) route.Destinations {
	return destinations(t, strings.Trim(fmt.Sprint(networks), "[]"))
}

// allows is the rule, address by address: a listed network has the address, and is no larger than any internal one that has it.
func allows(listed, cluster []netip.Prefix, landmark string) bool {
	addr, internal := netip.MustParseAddr(landmark), slices.Clone(cluster)
	if network := landmarks[landmark]; network != "" {
		internal = append(internal, netip.MustParsePrefix(network))
	}
	return slices.ContainsFunc(listed, func(p netip.Prefix) bool {
		return p.Contains(addr) && !slices.ContainsFunc(internal, func(i netip.Prefix) bool { return i.Contains(addr) && i.Bits() > p.Bits() })
	})
}

func TestInternalNetworksAreAllowedOnlyIfListed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		listed, cluster := networksAround.Draw(t, "listed"), networksAround.Draw(t, "cluster")
		allowed := listing(t, listed).Networks(cluster...)
		for landmark := range landmarks {
			require.Equal(t, allows(listed, cluster, landmark), allowed.Contains(netip.MustParseAddr(landmark)), landmark)
		}
	})
}

func TestTenantCanOnlyNarrowOutbound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pool, tenant, cluster := networksAround.Draw(t, "pool"), networksAround.Draw(t, "tenant"), networksAround.Draw(t, "cluster")
		operator := route.Policy{Outbound: listing(t, pool)}
		both := route.Policy{Outbound: listing(t, tenant)}.AsTenantOf(operator).WithDefaults(route.DefaultLimits)
		shown, err := route.ParsePolicy(both.String())
		require.NoError(t, err)
		allowed, allowedAsShown, exceeds := both.OutboundNetworks(cluster...), shown.OutboundNetworks(), both.Tenant.Outbound.Exceeds(operator.Outbound)
		for landmark := range landmarks {
			addr, byPool, byTenant := netip.MustParseAddr(landmark), allows(pool, nil, landmark), allows(tenant, nil, landmark)
			require.Equal(t, allows(pool, cluster, landmark) && allows(tenant, cluster, landmark), allowed.Contains(addr), landmark)
			require.Equal(t, byPool && byTenant, allowedAsShown.Contains(addr), "%s in %s", landmark, shown)
			require.True(t, exceeds || byPool || !byTenant, landmark)
		}
		silent := route.Policy{}.AsTenantOf(operator)
		require.Equal(t, operator.Outbound.Networks(cluster...), silent.OutboundNetworks(cluster...))
	})
}

func TestNarrowedOutboundAsShown(t *testing.T) {
	for _, c := range []struct {
		pool, tenant, want string
		exceeds            bool
	}{
		{"0.0.0.0/0", "192.0.2.1", "192.0.2.1/32", false},
		{"0.0.0.0/0", "off", "off", false},
		{"0.0.0.0/0", "10.0.0.1", "off", true},
		{"192.0.2.0/24", "0.0.0.0/0", "192.0.2.0/24", true},
		{"0.0.0.0/0,10.1.0.0/16", "10.0.0.0/8", "10.1.0.0/16", true},
		{"192.0.2.0/25,192.0.2.128/25", "192.0.2.0/24", "192.0.2.0/24,192.0.2.0/25,192.0.2.128/25", false},
	} {
		pool, tenant := destinations(t, c.pool), destinations(t, c.tenant)
		assert.Equal(t, "outbound="+c.want, route.Policy{Outbound: tenant}.AsTenantOf(route.Policy{Outbound: pool}).String(), "%+v", c)
		assert.Equal(t, c.exceeds, tenant.Exceeds(pool), "%+v", c)
	}
}

func TestTenantCanOnlyLowerTheOutboundRate(t *testing.T) {
	for _, c := range []struct{ tenant, pool, want route.Limit }{
		{5, 0, 5}, {500, 0, route.DefaultOutboundRate}, {route.Unlimited, 0, route.DefaultOutboundRate}, {500, 200, 200}, {500, route.Unlimited, 500}, {0, 200, 200},
	} {
		assert.Equal(t, c.want, route.Policy{OutboundRate: c.tenant}.AsTenantOf(route.Policy{OutboundRate: c.pool}).OutboundRate, "%+v", c)
	}
}

func FuzzParseDestinations(f *testing.F) {
	f.Add("0.0.0.0/0, ::/0", "10.0.0.0/7 ::ffff:10.0.0.1 fe80::/10")
	f.Add("::ffff:0:0/95,10.1.2.3/16", "off")
	f.Fuzz(func(t *testing.T, poolText, tenantText string) {
		pool, poolErr := route.ParseDestinations(poolText)
		tenant, tenantErr := route.ParseDestinations(tenantText)
		if poolErr != nil || tenantErr != nil {
			return
		}
		require.Equal(t, pool, destinations(t, pool.String()))
		both, ceiling := route.Policy{Outbound: tenant}.AsTenantOf(route.Policy{Outbound: pool}), pool.Networks()
		for _, p := range both.OutboundNetworks().Prefixes() {
			require.True(t, slices.ContainsFunc(ceiling.Prefixes(), func(c netip.Prefix) bool { return c.Contains(p.Addr()) && c.Bits() <= p.Bits() }), p)
		}
		require.False(t, both.Flatten().Outbound.Exceeds(pool))
	})
}
