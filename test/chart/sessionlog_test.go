package chart

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSessionLogIsOffUntilItIsEnabled(t *testing.T) {
	t.Parallel()
	for _, values := range []string{`edge: {sessionLog: {rate: 5}}`, `edge: {sessionLog: null}`} {
		assert.NotContains(t, strings.Join(render(t, values).args(t, "edge"), " "), "--session-log", values)
	}
	assert.Subset(t, render(t, `edge: {sessionLog: {enabled: true, rate: 1000000, addresses: network}}`).args(t, "edge"),
		[]string{"--session-log=-", "--session-log-interval=5m", "--session-log-rate=1000000", "--session-log-addresses=network"})
}
