package tcp_test

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/tcp"
	"gameserver.relay/relay/internal/route"
)

var loopbackNetwork = route.NetworksOf(netip.MustParsePrefix("127.0.0.0/8"))

func TestARefusedBackendIsPassedOver(t *testing.T) {
	b := listen(t)
	x := start(t, route.Route{Backends: []netip.AddrPort{refusing(t), b.addr()}}, tcp.Options{})
	x.connect(b)
	var players []meter.Session
	x.do(func() { players = slices.Collect(x.listener.Sessions(meter.Everyone)) })
	require.Len(t, players, 1)
	assert.Equal(t, b.addr(), players[0].Backend)
}

func TestEachRefusalIsAResetAndIsCounted(t *testing.T) {
	backends := []netip.AddrPort{refusing(t)}
	for reason, r := range map[meter.Reason]route.Route{
		meter.ConnectRefused: {Backends: backends},
		meter.NoBackend:      {},
		meter.RouteClosed:    {Backends: backends, Closed: true},
		meter.Denied:         {Backends: backends, Policy: route.Policy{Deny: loopbackNetwork}},
	} {
		t.Run(reason.String(), func(t *testing.T) { start(t, r, tcp.Options{}).expectRefusal("hello", reason) })
	}
}

func TestAFullRouteRefusesOnlyNewConnections(t *testing.T) {
	b := listen(t)
	r := b.route()
	r.Policy.MaxSessions = 1
	x := start(t, r, tcp.Options{})
	player, server := x.connect(b)
	x.expectRefusal("hello", meter.ServerLimit)
	player.exchange(server)
}

func TestAChangeEndsOnlyTheConnectionsThatItForbids(t *testing.T) {
	other := []netip.AddrPort{refusing(t)}
	for name, c := range map[string]struct {
		change func(*route.Route)
		ends   bool
	}{
		"new owner":         {func(r *route.Route) { r.Owner = "next" }, true},
		"closed":            {func(r *route.Route) { r.Closed = true }, true},
		"player denied":     {func(r *route.Route) { r.Policy.Deny = loopbackNetwork }, true},
		"backend gone":      {func(r *route.Route) { r.Backends, r.Exhaustive = other, true }, true},
		"backend draining":  {func(r *route.Route) { r.Backends, r.Draining, r.Exhaustive = other, r.Backends, true }, false},
		"backend relocated": {func(r *route.Route) { r.Backends = other }, false},
	} {
		t.Run(name, func(t *testing.T) {
			b := listen(t)
			r := b.route()
			x := start(t, r, tcp.Options{})
			player, server := x.connect(b)
			c.change(&r)
			if x.update(r); !c.ends {
				player.exchange(server)
				return
			}
			player.expectEnd(unix.ECONNRESET)
			server.expectEnd(unix.ECONNRESET)
		})
	}
}

func TestAProxyHeaderNamesThePlayer(t *testing.T) {
	b := listen(t)
	r := b.route()
	r.Policy.Header = route.V1
	x := start(t, r, tcp.Options{})
	player := x.dial()
	player.send("hello")
	from := netip.MustParseAddrPort(player.LocalAddr().String())
	b.accept().expect(fmt.Sprintf("PROXY TCP4 127.0.0.1 127.0.0.1 %d %d\r\nhello", from.Port(), x.addr.Port()))
}

func TestALoadBalancersHeaderIsReadAndRemoved(t *testing.T) {
	b := listen(t)
	r := b.route()
	r.Policy.Deny = route.NetworksOf(netip.MustParsePrefix("192.0.2.66/32"))
	x := start(t, r, tcp.Options{ProxiedFrom: loopbackNetwork})
	player := x.dial()
	for _, c := range "PROXY TCP4 192.0.2.1 192.0.2.2 1000 2000\r\nhello" {
		player.send(string(c))
	}
	b.accept().expect("hello")
	x.expectRefusal("PROXY TCP4 192.0.2.66 192.0.2.2 1000 2000\r\n", meter.Denied)
	x.expectRefusal("this is no header at all\r\n", meter.BadHeader)
}
