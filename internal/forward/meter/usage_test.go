package meter

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

var start = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

func TestArrivalsFollowTheExactEstimator(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		at := start.Add(time.Duration(rapid.Int64Range(0, int64(2*time.Hour)).Draw(t, "start"))) // Last wraps every 72 minutes
		var (
			a             Arrivals
			jitter        float64
			last, longest time.Duration
		)
		a.Observe(at.UnixNano())
		for i, micros := range rapid.SliceOfN(rapid.IntRange(0, 160_000), 1, 100).Draw(t, "gaps") {
			gap := time.Duration(micros) * time.Microsecond
			if i > 0 {
				jitter += (math.Abs(float64(gap-last)) - jitter) / 16
			}
			at, last, longest = at.Add(gap), gap, max(longest, gap)
			a.Observe(at.UnixNano())
		}
		require.InDelta(t, jitter, float64(a.Timing().Jitter), float64(100*time.Microsecond))
		require.InDelta(t, float64(longest), float64(a.Timing().LongestGap), float64(1002*time.Microsecond))
	})
}

func TestLongestGapIsForgottenAfter17To34Seconds(t *testing.T) {
	for phase := range 17 {
		var a Arrivals
		at := start.Add(time.Duration(phase) * time.Second)
		play := func(gap, total time.Duration) time.Duration {
			for end := at.Add(total); at.Before(end); {
				at = at.Add(gap)
				a.Observe(at.UnixNano())
			}
			return a.Timing().LongestGap
		}
		play(10*time.Millisecond, time.Second)
		play(time.Second, time.Second)
		assert.Equal(t, time.Second, play(10*time.Millisecond, 16*time.Second))
		assert.Equal(t, 10*time.Millisecond, play(10*time.Millisecond, 18*time.Second))
	}
}

func TestArrivalsIgnoreWhatIsNoTimeOfDay(t *testing.T) {
	var a Arrivals
	for _, timestamp := range []int64{start.UnixNano(), 0, int64(time.Hour), start.Add(-time.Minute).UnixNano()} {
		a.Observe(timestamp)
	}
	assert.Zero(t, a.Timing())
}
