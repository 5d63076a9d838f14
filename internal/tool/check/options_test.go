package check

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/controller/inspect"
	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/tool/remote"
)

func TestSamePortIsNoWrongDeclaration(t *testing.T) {
	server := &discovery.Server{Kind: discovery.GameServer, Ports: []discovery.Port{{Number: 7777, Protocol: route.UDP}}}
	c := checker{server: &discovery.Inspected{Server: server}, install: install{ports: []inspect.Port{{Port: 20001, Target: 20001}}}}
	p := probeResult{Endpoint: discovery.Endpoint{Protocol: "UDP", Port: 20001}}
	assert.Contains(t, c.notListeningFix(p), "20001/udp (the GameServer declares 7777/udp)")

	server.Options = map[string]string{"same-port": "True"}
	assert.Regexp(t, `20001/udp \(the public port's own number.*gameserver.relay/endpoint`, c.notListeningFix(p))
	assert.NotContains(t, c.notListeningFix(p), "declare")
}

func TestOneEdgeIsEnoughForOutboundTraffic(t *testing.T) {
	edgeWith := func(name string, o api.Outbound) edge {
		return edge{client: remote.Edge{Client: &api.Client{Name: name}}, routes: []api.Route{{Outbound: &o}}}
	}
	sends, unheard, unable := edgeWith("a", api.Outbound{Accepted: true}), edgeWith("b", api.Outbound{}), edgeWith("c", api.Outbound{Error: "no such address"})
	describe := func(edges ...edge) string { return new(checker).warnOfOutbound(Finding{}, edges).String() }
	assert.NotContains(t, describe(unable, unheard, sends), "warning")
	assert.Regexp(t, "warning .* b can send it, but .*NET_RAW", describe(unheard, unable))
	assert.Regexp(t, "warning .* on c: no such address", describe(unable))
}
