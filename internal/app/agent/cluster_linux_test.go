package agent

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"gameserver.relay/relay/internal/agent"
)

func TestReportSaysWhatIsServedAndCaptured(t *testing.T) {
	pods, capturing := reportOf([]agent.Status{
		{ID: "a", State: agent.Serving, Capturing: true}, {ID: "b", State: agent.Standby}, {ID: "c", State: agent.Draining},
	})
	assert.Equal(t, []string{"a"}, capturing)
	assert.Len(t, pods, 3)
	assert.NoError(t, pods["a"])
	assert.NoError(t, pods["b"])
	assert.EqualError(t, pods["c"], "its state is draining")
}
