package status

import (
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/tool/remote"
)

func TestBackendsOfEdgesThatDisagree(t *testing.T) {
	checked, drained := netip.MustParseAddrPort("10.0.0.1:7"), netip.MustParseAddrPort("10.0.0.2:7")
	edge := func(name, state, health string, left int64) reading {
		return reading{name: name, edge: api.Edge{Ready: true}, routes: []api.Route{{
			Name: "lobby", Protocol: "udp", Port: 7, State: state,
			Backends: []netip.AddrPort{checked}, Draining: []netip.AddrPort{drained}, DrainingSessions: map[netip.AddrPort]int64{drained: left},
			Health: []api.BackendHealth{{Backend: checked, State: health, Since: time.Now(), Error: "no answer in 2s"}},
		}}}
	}
	s := sample{edge("a", "open", "alive", 1), edge("b", "dead", "dead", 2), edge("c", "open", "alive", 4)}
	report := s.since(s, remote.Components{}, "")
	assert.Regexp(t, `10.0.0.1:7 +udp/7 +lobby +dead on 1 of 3 .* no answer in 2s\n10.0.0.2:7 +udp/7 +lobby +draining +- +7 `, report.backends())
	assert.Equal(t, []string{"b"}, report.Routes[0].DeadOn[checked])
	assert.ErrorContains(t, report.Err(), "every backend of udp/7 fails its health check")

	for i := range s {
		s := sample{edge("a", "open", "alive", 0), edge("b", "open", "alive", 0), edge("c", "open", "alive", 0)}
		s[i].routes[0].DrainingSessions = nil
		assert.Regexp(t, `draining +- +unknown`, s.since(s, remote.Components{}, "").backends(), "edge %d gives no count", i)
	}
}
