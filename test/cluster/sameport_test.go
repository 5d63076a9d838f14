package cluster

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"gameserver.relay/relay/test/rig"
)

func TestGameLearnsItsPortBeforeItBinds(t *testing.T) {
	w := newWorld(t)
	c, edge := w.control(w.fixedPool(10)), w.edge()
	g := w.create("arena", annotated("same-port", "true"), inState("Scheduled")).schedule()
	port := int(rig.Addr(g.endpoint()).Port())
	assert.Equal(t, w.port(0), port)

	// This Pod shares the edge's network, where the edge has that port. TestRealAgentFollowsTheController has one that can bind it.
	backends := func() (list []string) {
		for _, r := range edge.Routes() {
			list = append(list, fmt.Sprint(r.Backends))
		}
		return list
	}
	want := fmt.Sprintf("[%s:%d]", g.ip, port)
	assert.Equal(t, []string{want, want}, backends())

	g.setState("Ready")
	g.annotate("packet-rate", "wrong")
	w.waitEvent(g, "InvalidOption")
	c.Stop()
	w.control(w.fixedPool(10)).WaitMetric(1, "relay_xds_edges", "current")
	assert.Equal(t, []string{want, want}, backends(), "from the RelayPort")

	g.annotate("packet-rate", nil)
	g.annotate("same-port", "false")
	assert.Contains(t, w.waitEvent(g, "OptionIgnored"), "a game binds its port once")
	assert.Equal(t, []string{want, want}, backends())
}

func TestPoolsSamePortIsOnlyForNewServers(t *testing.T) {
	w := newWorld(t)
	c, edge := w.control(w.fixedPool(10)), w.edge()
	player := w.launch("running").join()
	c.Stop()
	w.control(w.fixedPool(10), "--option", "same-port=true")
	w.create("next", inState("Scheduled")).schedule().endpoint()
	player.requireStillConnected()
	for _, r := range edge.Routes() {
		assert.Equal(t, r.Name == w.namespace+"/running", r.Backends[0].Port() == 7777, r.Name)
	}
}

func TestOpenKruiseGameShowsTheSamePortInside(t *testing.T) {
	w := newWorld(t)
	w.serve(10, "--option", "same-port=true")
	g := w.apply("kruise.yaml", "spec.gameServerTemplate").pod("0")
	ports := fmt.Sprintf(`"ports": [{"name": "7777", "protocol": "TCP", "port": %d}, {"name": "7777", "protocol": "UDP", "port": %[1]d}]`, w.port(0))
	want := fmt.Sprintf(`{"internalAddresses": [{"ip": %q, %s}], "externalAddresses": [{"ip": %q, %[2]s}], "currentNetworkState": "Ready"}`, g.ip, ports, publicIP)
	assert.JSONEq(t, want, g.waitNetworkStatus("Ready"))
}
