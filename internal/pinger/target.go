package pinger

import (
	"math/bits"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"
)

const (
	// A ping is lost after timeout. If a later one has been answered, it is lost after twice the RTT and reorderTime.
	timeout     = time.Second
	reorderTime = 50 * time.Millisecond

	rttWindow  = 16 // answers
	lossWindow = 64 // pings, one for each bit of target.losses

	// An address is silent once it has lost this many in a row, for this long. A rate limit on ICMP lets one through sooner.
	silentPings = 3
	silentTime  = 3 * time.Second
)

// State says whether an address has figures.
type State string

// The states of an address.
const (
	Answering    State = "answering"
	Silent       State = "silent"         // it has answered, and no longer does
	Unmeasurable State = "not_measurable" // it has never answered, or no ping can be sent
	Starting     State = "starting"       // it is too soon to say
)

// States lists every State.
var States = []State{Answering, Silent, Unmeasurable, Starting}

// Result is what is known of the path to one address.
type Result struct {
	Address netip.Addr
	State   State
	Reason  string // why it has no figures

	// RTT is the median of the last 16 answers, and Jitter their interquartile range. Lowest is of all answers.
	RTT, Jitter, Lowest time.Duration
	Loss                float64 // the share of the last 64 pings
	Totals

	// LostSingly counts lost pings whose pair, sent right behind them, was answered. A rate limit on ICMP drops
	// the second of a pair before the first, so these are lost by the path.
	LostSingly uint64
}

// target is the record of one address. It does no I/O, and reads no clock.
type target struct {
	addr     netip.Addr
	err      error     // of the last send
	burstEnd time.Time // zero unless it is in Pinger.bursting

	nextSeq uint16
	pending []ping // the oldest first, and the last has the number before nextSeq

	totals     Totals
	lostSingly uint64
	losses     uint64 // a bit for each ping, the latest lowest
	rtts       [rttWindow]time.Duration
	lowest     time.Duration
	lastAnswer time.Time
}

type ping struct {
	sentAt time.Time
	rtt    time.Duration // 0 until it is answered
	second bool          // of a pair
}

// newTarget starts at a random number, so that a late answer to an earlier target of that address doesn't fit.
func newTarget(addr netip.Addr) *target { return &target{addr: addr, nextSeq: uint16(rand.Uint32())} }

func (t *target) sent(at time.Time, second bool) {
	t.pending = append(t.pending, ping{sentAt: at, second: second})
	t.nextSeq++
}

// answered ignores a duplicate, and an answer that is too late.
func (t *target) answered(seq uint16, at time.Time) {
	i := len(t.pending) - 1 - int(t.nextSeq-1-seq)
	if i >= 0 && t.pending[i].rtt == 0 {
		t.pending[i].rtt = max(at.Sub(t.pending[i].sentAt), time.Microsecond) // the clock may have been set back
	}
}

// countResults counts pings in the order that they were sent. Counting answers first would understate recent loss.
func (t *target) countResults(now time.Time, all *Totals) {
	for ; len(t.pending) > 0; t.pending = t.pending[1:] {
		switch p := t.pending[0]; {
		case p.rtt > 0:
			t.countAnswer(p)
			all.Answered++
		case now.Sub(p.sentAt) < t.lossTimeout():
			return
		case t.totals.Answered == 0:
			t.losses = t.losses<<1 | 1
		default:
			t.losses = t.losses<<1 | 1
			t.totals.Lost++
			all.Lost++
		}
	}
}

func (t *target) lossTimeout() time.Duration {
	i := slices.IndexFunc(t.pending, func(p ping) bool { return p.rtt > 0 })
	if i < 0 {
		return timeout
	}
	return min(timeout, 2*max(t.pending[i].rtt, slices.Max(t.rtts[:]))+reorderTime)
}

func (t *target) countAnswer(p ping) {
	if t.totals.Answered == 0 {
		t.losses, t.lowest = 0, p.rtt
	}
	if p.second && t.losses&1 == 1 {
		t.lostSingly++
	}
	t.rtts[t.totals.Answered%rttWindow] = p.rtt
	t.totals.Answered++
	t.losses, t.lowest, t.lastAnswer = t.losses<<1, min(t.lowest, p.rtt), p.sentAt
}

func (t *target) result(now time.Time) Result {
	r := Result{Address: t.addr, State: Answering, Totals: t.totals, LostSingly: t.lostSingly}
	unanswered := bits.TrailingZeros64(^t.losses) >= silentPings
	switch {
	case t.err != nil:
		r.State, r.Reason = Unmeasurable, t.err.Error()
	case t.totals.Answered == 0 && unanswered:
		r.State, r.Reason = Unmeasurable, "it has never answered a ping, so a NetworkPolicy or a firewall may drop ICMP, or it may be a Service's address"
	case t.totals.Answered == 0:
		r.State, r.Reason = Starting, "no ping has been answered yet"
	default:
		if unanswered && now.Sub(t.lastAnswer) >= silentTime {
			r.State = Silent
		}
		rtts := slices.Sorted(slices.Values(t.rtts[:min(t.totals.Answered, rttWindow)]))
		last := len(rtts) - 1
		r.RTT, r.Jitter, r.Lowest = rtts[last/2], rtts[last*3/4]-rtts[last/4], t.lowest
		r.Loss = float64(bits.OnesCount64(t.losses)) / float64(min(t.totals.Answered+t.totals.Lost, lossWindow))
	}
	return r
}
