package expose

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"

	"gameserver.relay/relay/internal/controller/spec"
	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

func podRoute(hasAgents bool, policy spec.Policy, previous ...route.Route) route.Route {
	s := &Snapshot{Key: discovery.Key{Namespace: "games", Name: "arena"}, hasAgents: hasAgents}
	s.Pod = discovery.Pod{UID: "pod", IPs: []netip.Addr{netip.MustParseAddr("10.0.0.1")}}
	table := route.Table{}
	table.Apply(route.Change{Set: previous})
	return s.PodRoute(spec.Binding{Port: 20000, Owner: spec.Owner{UID: "server"}, Target: 7777, Policy: policy}, route.Key{Port: 20000}, route.Plain, table)
}

func TestOwnerIsAsInV020WithSamePort(t *testing.T) {
	r := podRoute(false, spec.Policy{SamePort: true})
	assert.Equal(t, "server/pod/10.0.0.1:7777", r.Owner)
	assert.EqualValues(t, 20000, r.Backends[0].Port())
}

func TestTenantOutlivesAnOptOut(t *testing.T) {
	agent := podRoute(true, spec.Policy{Agent: true})
	for name, r := range map[string]route.Route{
		"under a new leader":      podRoute(true, spec.Policy{}),
		"with agents off":         podRoute(false, spec.Policy{Agent: true}),
		"and then with no option": podRoute(false, spec.Policy{}, agent),
	} {
		assert.Equal(t, "games", r.Tenant, name)
		assert.True(t, r.KeepsSessionsOf(agent), name)
	}
	assert.Empty(t, podRoute(false, spec.Policy{}).Tenant, "a default install sends none")
	agent.Owner = "an earlier server"
	assert.Empty(t, podRoute(false, spec.Policy{}, agent).Tenant)
}

func TestHostNetworkMemberIsToldThatItTurnsOffTheCheck(t *testing.T) {
	s := &Snapshot{InGroup: true, Pool: &spec.Pool{}}
	s.Pool.Defaults.Route.Health.Kind = route.CheckTCP
	withPort := route.Policy{Health: route.HealthCheck{Port: 80}}
	assert.NoError(t, s.IgnoredHealthPort(withPort))
	s.Pod.HostNetwork = true
	assert.ErrorContains(t, s.IgnoredHealthPort(withPort), "host network")
	assert.NoError(t, s.IgnoredHealthPort(route.Policy{}))
}
