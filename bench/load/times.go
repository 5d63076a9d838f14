package load

import (
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// Histogram holds durations to three significant digits.
type Histogram struct{ counts *hdrhistogram.Histogram }

func newHistogram() Histogram { return Histogram{hdrhistogram.New(1, int64(time.Hour), 3)} }

func (h Histogram) record(d time.Duration) { _ = h.counts.RecordValue(int64(d)) }

// At returns a percentile, from 0 to 100.
func (h Histogram) At(percentile float64) time.Duration {
	return time.Duration(h.counts.ValueAtPercentile(percentile))
}

// Times is how long the players' packets took.
type Times struct {
	Histogram
	last    []time.Duration // by player
	changes time.Duration
	pairs   int
}

func newTimes(players int) *Times {
	return &Times{Histogram: newHistogram(), last: make([]time.Duration, players)}
}

func (t *Times) record(player int, d time.Duration) {
	t.Histogram.record(d)
	if last := t.last[player]; last != 0 {
		t.changes += (d - last).Abs()
		t.pairs++
	}
	t.last[player] = d
}

// Jitter is the mean difference between the times of a player's successive packets.
func (t *Times) Jitter() time.Duration { return t.changes / time.Duration(max(t.pairs, 1)) }
