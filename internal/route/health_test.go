package route

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHealthOptionsHaveLimits(t *testing.T) {
	for _, option := range []string{
		"health-check=icmp", "health-port=0", "health-interval=99ms", "health-interval=5", "health-timeout=11s", "health-rise=0", "health-fall=101",
		"health-send=", "health-send=hex:f", "health-expect=" + strings.Repeat("x", MaxHealthPayload+1),
	} {
		_, err := ParsePolicy(option)
		assert.Error(t, err, option)
	}
	for _, options := range []string{"health-check=udp", "health-check=a2s health-expect=x", "health-interval=1s"} {
		p, err := ParsePolicy(options)
		require.NoError(t, err)
		assert.Error(t, p.Health.Validate(), options)
	}
}

// FuzzHealthPayload requires that a payload is the same after a trip through xDS or the state file.
func FuzzHealthPayload(f *testing.F) {
	for _, seed := range []string{"Ping", "a b=c", "hex:00 FF", "hex:4865783a", "größe", "hex:20"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var p Policy
		if p.Set("health-send", text) == nil {
			again, err := ParsePolicy(p.String())
			require.NoError(t, err)
			require.Equal(t, p, again)
		}
	})
}
