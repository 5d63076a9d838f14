package verdict

import (
	"math"
	"slices"

	"gameserver.relay/relay/internal/admin/api"
)

const (
	minDatagrams = 20 // fewer have no rhythm

	// Datagrams are steady if their jitter is at most this share of the mean gap, and they haven't
	// paused for this many seconds. A game that sends only on input does pause.
	steadyJitter = 0.35
	longestPause = 0.5

	noticeableJitter, noticeablePause = 0.010, 0.250

	// A longer gap is more likely a client that was loading or in the background than lost datagrams.
	longestLoss = 2.0

	// Two rates are the same within sameRate. One is lower beyond lowerRate.
	sameRate, lowerRate = 0.05, 0.1

	minWitnesses = 2
)

// rhythm is how the datagrams of one direction of a session have arrived over the samples. Times are in seconds.
type rhythm struct {
	datagrams           uint64
	rate, highestRate   float64 // over all samples, and in the best interval
	jitter, leastJitter float64 // the median of the samples, and the lowest
	longestGap          float64
}

func (h *history) fromPlayer() rhythm {
	return h.rhythm(func(s *api.Session) (uint64, *api.Timing) { return s.Packets.ToServer, s.FromPlayer })
}

func (h *history) fromServer() rhythm {
	return h.rhythm(func(s *api.Session) (uint64, *api.Timing) { return s.Packets.ToPlayer, s.FromServer })
}

func (h *history) rhythm(direction func(*api.Session) (uint64, *api.Timing)) (r rhythm) {
	var jitters []float64
	for i, s := range h.readings[1:] {
		before, _ := direction(h.readings[i])
		packets, timing := direction(s)
		if timing == nil {
			return rhythm{}
		}
		r.datagrams += packets - before
		r.highestRate = max(r.highestRate, float64(packets-before)/(s.AgeSeconds-h.readings[i].AgeSeconds))
		r.longestGap, jitters = timing.LongestGapSeconds, append(jitters, timing.JitterSeconds)
	}
	r.rate, r.jitter, r.leastJitter = float64(r.datagrams)/h.seconds(), median(jitters), slices.Min(jitters)
	return r
}

func (r rhythm) steady() bool {
	return r.datagrams >= minDatagrams && r.jitter*r.rate <= steadyJitter && r.longestGap <= longestPause
}

// paused reports a gap that a player would notice, in what is otherwise steady.
func (r rhythm) paused() bool { return r.longestGap >= max(noticeablePause, 3/r.rate) }

// witnesses are other players who show how the game's client sends when nothing is wrong.
type witnesses struct {
	sessions     []*history // none unless most of the active players are steady at one rate
	active       int
	rate, jitter float64 // their medians
}

func (j *judgement) witnesses() (w witnesses) {
	var (
		steady []*history
		rates  []float64
	)
	for _, h := range j.others() {
		switch r := h.fromPlayer(); {
		case r.steady():
			steady, rates = append(steady, h), append(rates, r.rate)
		case r.datagrams+h.fromServer().datagrams < minDatagrams: // a query, or a player who has left
			continue
		case h.id.Player.Addr() == j.session.id.Player.Addr(): // they share the leg in question
			continue
		}
		w.active++
	}
	if len(steady) == 0 {
		return w
	}
	rate := median(rates)
	steady = slices.DeleteFunc(steady, func(h *history) bool { return math.Abs(h.fromPlayer().rate/rate-1) > sameRate })
	if len(steady) >= minWitnesses && 2*len(steady) > w.active {
		w.sessions, w.rate = steady, rate
		w.jitter = w.median(func(h *history) float64 { return h.fromPlayer().jitter })
	}
	return w
}

func (w witnesses) median(figure func(*history) float64) float64 {
	values := make([]float64, len(w.sessions))
	for i, h := range w.sessions {
		values[i] = figure(h)
	}
	return median(values)
}

// showsLoss tells loss from a client that is set to a lower rate, which leaves no gaps, and from one that has
// paused, which sends at the full rate in some interval. Losing a share p at random gives a jitter of 2p/(1-p²) ticks.
func (w witnesses) showsLoss(r rhythm) bool {
	p := 1 - r.rate/w.rate
	return r.datagrams >= minDatagrams && p >= lowerRate && r.highestRate <= (1-sameRate)*w.rate &&
		r.jitter >= max(p/(1-p*p)/w.rate, 1.5*w.jitter) && r.longestGap <= longestLoss
}

// showsJitter is for datagrams that all arrive, after delays that vary by more than half a tick.
func (w witnesses) showsJitter(r rhythm) bool {
	return math.Abs(r.rate/w.rate-1) <= sameRate && r.leastJitter >= max(0.5/w.rate, noticeableJitter, 4*w.jitter)
}
