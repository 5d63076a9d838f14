package spec

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/assert"

	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

func TestHealthCheckOfAUDPPort(t *testing.T) {
	for _, c := range []struct{ pool, own, want, complaint string }{
		{pool: "health-check=a2s", own: "shared=a", want: "health-check=a2s"},
		{pool: "health-check=a2s"},
		{pool: "health-check=a2s", own: "health-check=off"},
		{pool: "health-check=a2s", own: "shared=a health-check=off"},
		{pool: "health-check=tcp", own: "shared=a"},
		{pool: "health-check=tcp", own: "shared=a health-port=80", want: "health-check=tcp health-port=80"},
		{pool: "health-check=udp health-send=x", own: "shared=a health-check=raknet", want: "health-check=raknet"},
		{pool: "health-check=a2s health-interval=100ms", own: "shared=a", want: "health-check=a2s health-interval=100ms"},
		{own: "shared=a health-check=a2s health-interval=100ms", want: "health-check=a2s health-interval=1s"},
		{own: "shared=a health-check=a2s health-timeout=10s", want: "health-check=a2s health-timeout=2s"},
		{pool: "health-check=a2s health-timeout=10s", own: "shared=a", want: "health-check=a2s health-timeout=10s"},
		{pool: "health-check=off", own: "shared=a health-check=a2s", complaint: "allows no health checks"},
		{pool: "health-check=off", own: "shared=a health-check=off"},
		{own: "health-check=a2s", complaint: "it is for a shared port"},
		{own: "shared=a health-check=udp", complaint: "needs health-send"},
		{own: "shared=a health-check=tcp", complaint: "needs health-port"},
		{own: "shared=a health-fall=1", complaint: "without health-check"},
	} {
		p, s := poolAndServer(t, route.Plain, c.pool, c.own)
		o, err := p.OptionsOf(s, discovery.Pod{})
		if err = cmp.Or(err, p.IgnoredOption(o.Route, []route.Route{{}})); c.complaint != "" {
			assert.ErrorContains(t, err, c.complaint, "%+v", c)
		} else {
			assert.NoError(t, err, "%+v", c)
		}
		r := route.Route{Key: route.Key{Protocol: route.UDP}, Policy: o.Route.AsTenantOf(p.Defaults.Route)}
		if o.Shared != "" {
			r.Policy.Balance = route.RoundRobin
		}
		DropUnusableOptions(&r)
		assert.Equal(t, c.want, route.Policy{Health: r.Policy.Health}.String(), "%+v", c)
	}
}
