package cluster

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"gameserver.relay/relay/test/rig"
)

func TestTeeworldsExampleIsPublished(t *testing.T) {
	w := newWorld(t)
	w.serve(1, "--pods")
	g := w.apply("teeworlds/statefulset.yaml", "spec.template").pod("0").listen(8303)
	assert.Equal(t, []endpoint{{"game", "UDP", publicIP, w.port(0)}}, g.endpoints())
	assert.Equal(t, "teeworlds-0/8303", rig.ListenUDP(t, publicIP+":0").Ask(rig.Addr(g.endpoint())))
}
