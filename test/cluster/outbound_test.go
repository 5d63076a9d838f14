package cluster

import (
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
		{[]option{annotated("outbound", "192.0.2.1")}, "", "tcp-path=kernel", "needs a sidecar or an agent"},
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

func TestFirstPublicationWaitsForTheCapture(t *testing.T) {
	w := newWorld(t)
	w.control(w.fixedPool(10), "--agents", "--option", "agent=true", "--option", "outbound=192.0.2.0/24")
	w.edgeWithKey()
	agent, start := w.scriptedAgent("one"), time.Now()
	captured, never := w.launch("captured").runOn("one"), w.launch("never").runOn("one")
	off := w.launch("off", annotated("outbound", "off")).runOn("one")
	for _, g := range []*game{captured, never, off} {
		agent.report(g, nil)
	}
	off.endpoint()
	captured.requireUnpublished()
	agent.client.Report(agent.reported, captured.podUID())
	captured.endpoint()
	never.requireUnpublished()
	never.endpoint()
	assert.Greater(t, time.Since(start), 10*time.Second)
}

func TestOutboundUnavailableGivesTheCause(t *testing.T) {
	for name, start := range map[string]func(w *world, config string){
		"controller and edge": func(w *world, config string) {
			w.control(config)
			w.edgeWithKey()
		},
		"one process": func(w *world, config string) {
			rig.Serve(w.t, append(w.clusterFlags(), "--kubernetes", "--config", rig.TempFile(w.t, config), "--sidecar-key-file", w.keyFile())...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			start(w, fmt.Sprintf(`{option: outbound=192.0.2.0/24, pools: {
				owned: {ports: %s, public-addresses: [%s, %s]}, foreign: {ports: %s, public-addresses: %[2]s}, named: {ports: %[5]s, public-addresses: play.example.test}}}`,
				w.ports(0, 5), foreignIP, publicIP, w.ports(5, 5), w.ports(10, 5)))
			owned, plain := w.launch("owned", withSidecar, inPool("owned")), w.launch("plain", inPool("foreign"))
			owned.endpoint()
			plain.endpoint()
			foreign, named := w.launch("foreign", withSidecar, inPool("foreign")), w.launch("named", withSidecar, inPool("named"))
			foreign.endpoint()
			named.endpoint()
			assert.Regexp(t, "no connected edge can send from "+foreignIP+".*host network", w.waitEvent(foreign, "OutboundUnavailable"))
			assert.Contains(t, w.waitEvent(named, "OutboundUnavailable"), "published only by name, at play.example.test")
			assert.True(t, foreign.ready() && named.ready())
			events := rig.Must(w.CoreV1().Events(w.namespace).List(t.Context(), metav1.ListOptions{FieldSelector: "reason=OutboundUnavailable"}))(t)
			assert.Len(t, events.Items, 2, "the other two servers' grace ended earlier")
		})
	}
}
