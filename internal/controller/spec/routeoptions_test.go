package spec

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// poolAndServer takes the pool's defaults and the server's annotations as words of NAME=VALUE.
func poolAndServer(t *testing.T, kind route.Kind, defaults, annotations string) (*Pool, *discovery.Server) {
	p, s := &Pool{Name: "default", Classifier: Classifier{Kind: kind}}, &discovery.Server{Kind: discovery.PlainPod, Options: map[string]string{}}
	for word := range strings.FieldsSeq(defaults) {
		name, value, _ := strings.Cut(word, "=")
		require.NoError(t, p.Defaults.SetDefault(name, value))
	}
	for word := range strings.FieldsSeq(annotations) {
		name, value, _ := strings.Cut(word, "=")
		s.Options[name] = value
	}
	return p, s
}

func TestAgentAndSamePortApplyOnlyWhereTheyCan(t *testing.T) {
	const both = "agent=true same-port=true"
	for _, c := range []struct {
		kind            route.Kind
		pool, own       string
		agent, samePort bool
		refusal         string
	}{
		{own: both, agent: true, samePort: true},
		{pool: both, agent: true, samePort: true},
		{pool: both, own: "agent=false same-port=false"},
		{pool: both, own: "sidecar=true", samePort: true},
		{pool: both, own: "sidecar=false proxy-protocol=off", agent: true, samePort: true},
		{pool: both, own: "proxy-protocol=v2", samePort: true},
		{pool: both, own: "dedicated=true"},
		{pool: both, own: "shared=lobby", agent: true},
		{pool: both, kind: route.ByToken, agent: true},
		{pool: "sidecar=true proxy-protocol=v2", own: "agent=true", agent: true},
		{pool: "dedicated=true", own: "agent=true shared=lobby", agent: true},
		{own: "agent=true sidecar=9000", refusal: "agent: a server can have the agent or a sidecar"},
		{own: "agent=true proxy-protocol=v2", refusal: "agent: a server can have the agent or proxy-protocol"},
		{pool: "dedicated=true", own: "agent=true", refusal: "agent: a dedicated Service"},
		{own: "same-port=true dedicated=true", refusal: "same-port: it is for a server that has ports of its own"},
		{own: "same-port=true shared=lobby", refusal: "same-port: it is for a server that has ports of its own"},
	} {
		p, s := poolAndServer(t, c.kind, c.pool, c.own)
		o, err := p.OptionsOf(s, discovery.Pod{})
		if c.refusal != "" {
			assert.ErrorContains(t, err, "annotation gameserver.relay/"+c.refusal, "%+v", c)
		} else if assert.NoError(t, err, "%+v", c) {
			assert.Equal(t, []bool{c.agent, c.samePort}, []bool{o.Policy.Agent, o.Policy.SamePort}, "%+v", c)
		}
	}
	p, _ := poolAndServer(t, route.Plain, "agent=true sidecar=true", "")
	assert.ErrorContains(t, p.Validate(), "agent or sidecar")
}

func TestOnlyUsableOptionsAreKept(t *testing.T) {
	pool, err := route.ParsePolicy("tcp-path=kernel outbound=192.0.2.0/24 outbound-rate=5")
	require.NoError(t, err)
	for _, c := range []struct {
		protocol  route.Protocol
		kind      route.Kind
		own, want string
	}{
		{route.UDP, route.Plain, "sidecar=1", "sidecar=1 outbound=192.0.2.0/24 outbound-rate=5"},
		{route.UDP, route.Plain, "sidecar=1 outbound=192.0.2.1,10.0.0.1", "sidecar=1 outbound=192.0.2.1/32 outbound-rate=5"},
		{route.UDP, route.Plain, "sidecar=1 outbound=10.0.0.1", "sidecar=1"},
		{route.UDP, route.Plain, "sidecar=1 outbound=off", "sidecar=1"},
		{route.UDP, route.Plain, "sidecar=1 balance=hash", "sidecar=1 balance=hash"},
		{route.UDP, route.ByToken, "sidecar=1", "sidecar=1"},
		{route.UDP, route.Plain, "outbound=192.0.2.1", ""},
		{route.TCP, route.Plain, "sidecar=1", "sidecar=1 tcp-path=kernel"},
		{route.TCP, route.Plain, "tcp-path=splice", "tcp-path=splice"},
		{route.TCP, route.Plain, "proxy-protocol=v1", "proxy-protocol=v1"},
		{route.TCP, route.ByName, "", ""},
	} {
		own, err := route.ParsePolicy(c.own)
		require.NoError(t, err)
		r := route.Route{Key: route.Key{Protocol: c.protocol}, Kind: c.kind, Policy: own.AsTenantOf(pool)}
		DropUnusableOptions(&r)
		p := r.Policy
		assert.Equal(t, c.want, p.String(), "%+v", c)
		assert.True(t, p.Outbound.On() || p.Tenant == route.Restrictions{}, "%+v", c)
	}
}

func TestPoolsSpliceIsBinding(t *testing.T) {
	p, _ := poolAndServer(t, route.Plain, "tcp-path=splice", "")
	own := route.Policy{TCPPath: route.Kernel}
	r := route.Route{Key: route.Key{Protocol: route.TCP}, Policy: own.AsTenantOf(p.Defaults.Route)}
	assert.Equal(t, route.Splice, r.Policy.TCPPath)
	assert.ErrorContains(t, p.IgnoredOption(own, []route.Route{r}), `tcp-path has no effect: pool "default" allows only splice`)
	assert.Equal(t, route.Kernel, own.AsTenantOf(route.Policy{}).TCPPath, "a pool that says nothing forbids nothing")
}

func TestOwnRouteOptionWithNoEffectIsExplained(t *testing.T) {
	const udp, tcp = route.UDP, route.TCP
	const open = "outbound=0.0.0.0/0"
	for _, c := range []struct {
		kind      route.Kind
		protocol  route.Protocol
		pool, own string
		want      string
	}{
		{protocol: tcp, pool: open + " tcp-path=kernel proxy-protocol=v2"},
		{protocol: udp, own: "outbound=off tcp-path=splice"},
		{protocol: udp, pool: open, own: "sidecar=true outbound=192.0.2.1 outbound-rate=5"},
		{protocol: tcp, pool: "proxy-protocol=v2", own: "sidecar=true tcp-path=kernel"},
		{protocol: udp, own: "tcp-path=kernel", want: "tcp-path has no effect: the server has no TCP port"},
		{protocol: tcp, own: "tcp-path=kernel shared=lobby balance=hash", want: "balanced"},
		{protocol: tcp, own: "tcp-path=kernel", kind: route.ByName, want: "first bytes"},
		{protocol: udp, own: "sidecar=true outbound=192.0.2.1", want: `outbound has no effect: pool "default" allows no outbound traffic`},
		{protocol: udp, pool: open, own: "outbound-rate=5", want: "outbound-rate has no effect: outbound needs a sidecar or an agent"},
		{protocol: tcp, pool: open, own: "sidecar=true outbound=192.0.2.1", want: "the server has no UDP port"},
		{protocol: udp, pool: open, own: "sidecar=true outbound=192.0.2.1", kind: route.ByToken, want: "a port that leads to one server"},
		{protocol: udp, pool: open, own: "sidecar=true outbound=192.0.2.1,10.0.0.1", want: "doesn't list, so it counts as 192.0.2.1/32"},
	} {
		p, s := poolAndServer(t, c.kind, c.pool, c.own)
		o, err := p.OptionsOf(s, discovery.Pod{})
		require.NoError(t, err)
		r := route.Route{Key: route.Key{Protocol: c.protocol}, Kind: c.kind, Policy: o.Route.AsTenantOf(p.Defaults.Route)}
		DropUnusableOptions(&r)
		if err := p.IgnoredOption(o.Route, []route.Route{r}); c.want == "" {
			assert.NoError(t, err, "%+v", c)
		} else {
			assert.ErrorContains(t, err, c.want, "%+v", c)
		}
	}
}
