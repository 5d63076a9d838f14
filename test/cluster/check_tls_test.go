package cluster

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"gameserver.relay/relay/test/rig"
	"gameserver.relay/relay/test/testca"
)

func TestCheckFollowsAPoolsCertificate(t *testing.T) {
	i := newWorld(t).withTLS("options: {tls-secret: play}")
	c, g := i.checker(i.firstEdge), i.launch("arena")
	assert.Contains(t, c.fails(g, portAllocated, "/play: it doesn't exist"), "correct the Secret")

	i.issue(i.namespace, "play", playHost)
	c.passes(g, "over TLS 1.3", "its certificate is for "+playHost, "pass --ca-file")
	c.with("--ca-file", rig.TempFile(t, string(i.ca.CertPEM))).passes(g)
	stdout, _, _ := c.run(i.namespace + "/arena")
	assert.NotContains(t, stdout, "doesn't exist", "that Event is out of date")
	c.with("--ca-file", rig.TempFile(t, string(testca.New().CertPEM))).fails(g, trafficPasses, "isn't trusted")
}

func TestCheckSaysThatAnEdgeWithoutMutualTLSGetsNoCertificate(t *testing.T) {
	w := newWorld(t)
	i := &tlsInstall{world: w, ca: testca.New()}
	i.issue(w.namespace, "play", playHost)
	w.control(w.chartConfig(w.namespace, "relay", "{pools: {default: {ports: "+w.ports(0, 10)+", publicAddresses: ["+publicIP+"], options: {tls-secret: play}}}}"))
	c, g := w.checker(w.edge()), w.launch("arena")
	g.waitMessage("PortUnavailable", "has no mutual TLS")
	g.requireUnpublished()
	assert.Contains(t, c.fails(g, "edges have the route", "has not been given the certificate"), "over mutual TLS")
}
