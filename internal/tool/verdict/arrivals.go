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
	longestGap          float64 // including one that hasn't ended
	untimed             bool    // the edge has no receive timestamps, so it has measured no jitter or gaps
}

// direction returns one direction's figures, and how long before the other direction's last datagram its own last came.
type direction func(*api.Session) (packets uint64, timing *api.Timing, behind float64)

func (h *history) fromPlayer() arrivalStats {
	return h.arrivals(func(s *api.Session) (uint64, *api.Timing, float64) {
		return s.Packets.ToServer, s.FromPlayer, s.ReplySeconds
	})
}

func (h *history) fromServer() arrivalStats {
	return h.arrivals(func(s *api.Session) (uint64, *api.Timing, float64) {
		return s.Packets.ToPlayer, s.FromServer, -s.ReplySeconds
	})
}

func (h *history) arrivals(figures direction) (r arrivalStats) {
	var (
		jitters          []float64
		openGap, longest float64
	)
	for i, s := range h.readings[1:] {
		before, _, _ := figures(h.readings[i])
		packets, timing, behind := figures(s)
		if timing == nil {
			return arrivalStats{}
		}
		seconds := s.AgeSeconds - h.readings[i].AgeSeconds
		r.datagrams += packets - before
		r.highestRate = max(r.highestRate, float64(packets-before)/seconds)
		r.longestGap, jitters = timing.LongestGapSeconds, append(jitters, timing.JitterSeconds)

		// The edge records a gap only when the next datagram ends it, so one that is still open is measured here.
		switch {
		case packets == before:
			openGap += seconds
		case behind > seconds: // the directions are on different clocks, as they are while an offload starts
			openGap = 0
		default:
			openGap = max(behind, 0)
		}
		longest = max(longest, openGap)
	}
	r.rate, r.jitter, r.leastJitter = float64(r.datagrams)/h.seconds(), median(jitters), slices.Min(jitters)
	r.untimed = r.datagrams >= minDatagrams && r.longestGap == 0 && slices.Max(jitters) == 0
	r.longestGap = max(r.longestGap, longest)
	return r
}

func (r arrivalStats) steady() bool {
	return r.datagrams >= minDatagrams && !r.untimed && r.jitter*r.rate <= steadyJitter && r.longestGap <= longestPause
}

// paused reports a gap that a player would notice, in what is otherwise steady.
func (r arrivalStats) paused() bool { return r.longestGap >= max(noticeablePause, 3/r.rate) }
