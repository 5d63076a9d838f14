package blackbox

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/test/rig"
)

func TestStatusShowsAnAgentAndItsDirectSessions(t *testing.T) {
	withAgent(t, false, func(t *testing.T, bed *testbed, agent *rig.Relay) {
		player := bed.player()
		bed.joinDirect(pairing{player, bed.server("[::]:7000"), edgeAddr})

		out, err := showStatus(t, bed.relay.Admin(), "--admin", agent.Admin(), "20000")
		require.NoError(t, err, out)
		assert.Regexp(t, `^EDGE .*\n`+bed.relay.Admin()+` .*\n\nAGENT .* PODS +SESSIONS +IN KERNEL\n`+agent.Admin()+` +- +ready .* 1 +1 +1\n`, out)
		assert.Regexp(t, `\n`+bed.pods.Path()+` +`+agent.Admin()+` +serving +kernel +1 +1 +-\n`, out)
		assert.Regexp(t, ` DIRECT\n`+player.Addr().String()+` .* yes\n`, out)
		assert.NotContains(t, out, "Warning")

		alone := statusReport(t, agent)
		assert.Empty(t, alone.Edges)
		require.Len(t, alone.Agents, 1)
		assert.EqualValues(t, 1, alone.Agents[0].KernelSessions)
	})
}

func TestStatusSaysWhyAPodIsInUserspace(t *testing.T) {
	withAgent(t, false, func(t *testing.T, _ *testbed, agent *rig.Relay) {
		out, err := showStatus(t, agent.Admin())
		require.NoError(t, err, out)
		assert.Regexp(t, ` serving +userspace +0 +0 +.*translate`, out)
	}, "--translate", "off")
}
