package health

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"gameserver.relay/relay/internal/route"
)

func TestRiseAndFall(t *testing.T) {
	for results, want := range map[string]string{ // + passes and - times out, r is refused, and u is unknown, a alive and d dead
		"-+-++":     "uaaaa",
		"---+-++":   "uudddda",
		"r+r++":     "dddda",
		"+--+---+-": "aaaaaaddd",
	} {
		v, streak, got := Status{State: Unknown}, 0, ""
		for i, result := range results {
			var f Failure
			switch result {
			case '-':
				f.Cause = Timeout
			case 'r':
				f.Cause = Refused
			}
			old, now := v, time.Unix(int64(i), 0)
			v, streak = v.after(f, streak, route.HealthCheck{}.WithDefaults(), now)
			assert.Equal(t, old.State != v.State, v.Since.Equal(now))
			assert.Equal(t, v.State == Dead, v.Cause != "")
			got += string(v.State[0])
		}
		assert.Equal(t, want, got, results)
	}
}
