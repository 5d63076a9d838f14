package udp

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/sock"
	"gameserver.relay/relay/internal/route"
)

func TestFailoverFromADeadBackendTriesEveryOther(t *testing.T) {
	_, dead := listen(t)
	_, b := listen(t)
	_, c := listen(t)
	x := start(t, route.Route{Kind: route.FromEdges, Backends: []netip.AddrPort{dead, b, c}})
	fd, err := sock.Open(unix.AF_INET, unix.SOCK_DGRAM)
	require.NoError(t, err)
	var tried []netip.AddrPort
	x.do(func() {
		x.Gate.RouteState.Balancer.SetDead(func(backend netip.AddrPort) bool { return backend == dead })
		s, _ := x.Open(loopback, flowFrom(1), func() {})
		assert.NoError(t, s.Connect(fd, dead))
		s.startFailover()
		for range 4 {
			backend, _ := s.nextBackend(0, true)
			tried = append(tried, backend)
		}
	})
	assert.Equal(t, []netip.AddrPort{b, c, b, c}, tried)
}
