package verdict

import (
	"slices"

	"gameserver.relay/relay/internal/admin/api"
)

const (
	minDatagrams = 20 // fewer say nothing about their timing

	// Datagrams are steady if their jitter is at most this share of the mean gap, and they haven't
	// paused for this many seconds. A game that sends only on input does pause.
	steadyJitter = 0.35
	longestPause = 0.5

	noticeableJitter, noticeablePause = 0.010, 0.250
)

// arrivalStats is how the datagrams of one direction of a session have arrived over the samples. Times are in seconds.
type arrivalStats struct {
	datagrams           uint64
	rate, highestRate   float64 // over all samples, and in the best interval
	jitter, leastJitter float64 // the median of the samples, and the lowest
	longestGap          float64
}

func (h *history) fromPlayer() arrivalStats {
	return h.arrivals(func(s *api.Session) (uint64, *api.Timing) { return s.Packets.ToServer, s.FromPlayer })
}

func (h *history) fromServer() arrivalStats {
	return h.arrivals(func(s *api.Session) (uint64, *api.Timing) { return s.Packets.ToPlayer, s.FromServer })
}

func (h *history) arrivals(direction func(*api.Session) (uint64, *api.Timing)) (r arrivalStats) {
	var jitters []float64
	for i, s := range h.readings[1:] {
		before, _ := direction(h.readings[i])
		packets, timing := direction(s)
		if timing == nil {
			return arrivalStats{}
		}
		r.datagrams += packets - before
		r.highestRate = max(r.highestRate, float64(packets-before)/(s.AgeSeconds-h.readings[i].AgeSeconds))
		r.longestGap, jitters = timing.LongestGapSeconds, append(jitters, timing.JitterSeconds)
	}
	r.rate, r.jitter, r.leastJitter = float64(r.datagrams)/h.seconds(), median(jitters), slices.Min(jitters)
	return r
}

func (r arrivalStats) steady() bool {
	return r.datagrams >= minDatagrams && r.jitter*r.rate <= steadyJitter && r.longestGap <= longestPause
}

// paused reports a gap that a player would notice, in what is otherwise steady.
func (r arrivalStats) paused() bool { return r.longestGap >= max(noticeablePause, 3/r.rate) }
