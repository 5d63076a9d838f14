package cluster

import (
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/xds/client"
	"gameserver.relay/relay/test/rig"
)

// foreignIP is an address that the tests' network doesn't have, like a load balancer's.
const foreignIP = "203.0.113.7"

var withSidecar = annotated("sidecar", "true")

// recordingEdge keeps the routes as they arrive, with the fields that an edge's status doesn't show.
type recordingEdge struct {
	discardSink
	mu    sync.Mutex
	table route.Table
}

func (w *world) recordingEdge() *recordingEdge {
	e := &recordingEdge{table: route.Table{}}
	go client.New(client.Options{Address: w.xds(), Log: slog.New(slog.DiscardHandler)}, e).Run(w.t.Context(), func() {})
	return e
}

func (e *recordingEdge) Apply(c route.Change) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.table.Apply(c)
}

func (e *recordingEdge) route(protocol route.Protocol, port int) route.Route {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.table[route.Key{Protocol: protocol, Port: uint16(port)}]
}

func TestPoolsRouteOptionsReachOnlyTheRoutesThatCanHaveThem(t *testing.T) {
	w := newWorld(t)
	w.control(fmt.Sprintf(`pools: {default: {ports: %s, public-addresses: [%s, play.example.test, "fd00::1"],
		options: {outbound: [192.0.2.0/24, 198.51.100.0/24], outbound-rate: 50, tcp-path: kernel}}}`, w.ports(0, 10), publicIP))
	edge := w.recordingEdge()
	public := []netip.Addr{netip.MustParseAddr(publicIP), netip.MustParseAddr("fd00::1")}
	for i, c := range []struct {
		options         []option
		udp, tcp, event string
	}{
		{nil, "", "tcp-path=kernel", ""},
		{[]option{withSidecar}, "sidecar=9359 outbound=192.0.2.0/24,198.51.100.0/24 outbound-rate=50", "sidecar=9359 tcp-path=kernel", ""},
		{[]option{withSidecar, annotated("outbound", "off")}, "sidecar=9359", "sidecar=9359 tcp-path=kernel", ""},
		{
			[]option{withSidecar, annotated("outbound", "192.0.2.1,10.0.0.0/8"), annotated("outbound-rate", "5000")},
			"sidecar=9359 outbound=192.0.2.1/32 outbound-rate=50", "sidecar=9359 tcp-path=kernel", "so it counts as 192.0.2.1/32",
		},
		{[]option{annotated("outbound", "192.0.2.1")}, "", "tcp-path=kernel", "it needs the option agent or sidecar"},
		{[]option{annotated("tcp-path", "kernel"), annotated("proxy-protocol", "v2")}, "proxy-protocol=v2", "proxy-protocol=v2", "PROXY header"},
	} {
		g := w.launch(fmt.Sprint("arena-", i), c.options...)
		port := g.endpoints()[0].Port
		udp, tcp := edge.route(route.UDP, port), edge.route(route.TCP, port)
		assert.Equal(t, []string{c.udp, c.tcp}, []string{udp.Policy.String(), tcp.Policy.String()}, i)
		assert.Equal(t, udp.Policy.Outbound.On(), slices.Equal(public, udp.Public), i)
		assert.Empty(t, tcp.Public)
		if c.event != "" {
			assert.Contains(t, w.waitEvent(g, "OptionIgnored"), c.event)
		}
	}
}

func TestOutboundFollowsTheLoadBalancersAddress(t *testing.T) {
	w := newWorld(t)
	w.control("ports: "+w.ports(0, 10), "--option", "outbound=192.0.2.0/24")
	edge := w.recordingEdge()
	w.launch("arena", withSidecar)
	for _, addresses := range [][]string{{publicIP}, {foreignIP}, nil} {
		w.provision("relay-default-1", addresses...)
		rig.Eventually(t, fmt.Sprint("the route to have ", addresses), func() bool {
			r := edge.route(route.UDP, w.port(0))
			return r.Name != "" && fmt.Sprint(r.Public) == fmt.Sprint(addresses) && r.Policy.Outbound.On() == (addresses != nil)
		})
	}
}
