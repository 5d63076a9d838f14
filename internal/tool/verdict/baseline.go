package verdict

import (
	"math"
	"slices"
)

const (
	// A longer gap is more likely a client that was loading or in the background than lost datagrams.
	longestLoss = 2.0

	// Two rates are the same within sameRate. One is lower beyond lowerRate.
	sameRate, lowerRate = 0.05, 0.1

	minBaselinePlayers = 2
)

// baseline is the other players who show how the game's client sends when nothing is wrong.
type baseline struct {
	sessions     []*history // none unless most of the active players are steady at one rate
	active       []*history
	rate, jitter float64 // their medians
}

func (j *judgement) baseline() (b baseline) {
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
		b.active = append(b.active, h)
	}
	if len(steady) == 0 {
		return b
	}
	rate := median(rates)
	steady = slices.DeleteFunc(steady, func(h *history) bool { return math.Abs(h.fromPlayer().rate/rate-1) > sameRate })
	if len(steady) >= minBaselinePlayers && 2*len(steady) > len(b.active) {
		b.sessions, b.rate = steady, rate
		b.jitter = b.median(func(h *history) float64 { return h.fromPlayer().jitter })
	}
	return b
}

func (b baseline) median(figure func(*history) float64) float64 {
	values := make([]float64, len(b.sessions))
	for i, h := range b.sessions {
		values[i] = figure(h)
	}
	return median(values)
}

// steadyAmong counts the active players that match, and those of them who are steady at the baseline's rate.
func (b baseline) steadyAmong(matches func(*history) bool) (steady, active int) {
	return count(b.sessions, matches), count(b.active, matches)
}

// showsLoss tells loss from a client that is set to a lower rate, which leaves no gaps, and from one that has
// paused, which sends at the full rate in some interval. Losing a share p at random gives a jitter of 2p/(1-p²) ticks.
func (b baseline) showsLoss(r arrivalStats) bool {
	p := 1 - r.rate/b.rate
	return r.datagrams >= minDatagrams && p >= lowerRate && r.highestRate <= (1-sameRate)*b.rate &&
		r.jitter >= max(p/(1-p*p)/b.rate, 1.5*b.jitter) && r.longestGap <= longestLoss
}

// showsJitter is for datagrams that all arrive, after delays that vary by more than half a tick.
func (b baseline) showsJitter(r arrivalStats) bool {
	return math.Abs(r.rate/b.rate-1) <= sameRate && r.leastJitter >= max(0.5/b.rate, noticeableJitter, 4*b.jitter)
}
