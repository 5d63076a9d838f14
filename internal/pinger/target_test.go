package pinger

import (
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// path drives a target on a clock of its own.
type path struct {
	*target
	now time.Time
}

func newPath() *path { return &path{newTarget(netip.MustParseAddr("192.0.2.1")), time.Unix(1e9, 0)} }

// ping sends one. With an RTT of 0 it is lost.
func (p *path) ping(rtt time.Duration, second bool) {
	seq := p.nextSeq
	if p.sent(p.now, second); rtt > 0 {
		p.answered(seq, p.now.Add(rtt))
	}
}

func (p *path) after(d time.Duration) Result {
	p.now = p.now.Add(d)
	p.countResults(p.now, &Totals{})
	return p.result(p.now)
}

func TestAnAddressThatNeverAnsweredHasNoLoss(t *testing.T) {
	p := newPath()
	assert.Equal(t, Starting, p.after(0).State)
	for range 100 {
		p.ping(0, false)
	}
	r := p.after(time.Minute)
	assert.Equal(t, Result{Address: p.addr, State: Unmeasurable, Reason: r.Reason}, r)
	assert.Contains(t, r.Reason, "never answered")

	p.ping(time.Millisecond, false)
	assert.Equal(t, Result{Address: p.addr, State: Answering, RTT: time.Millisecond, Lowest: time.Millisecond, Totals: Totals{Answered: 1}}, p.after(time.Second))
	for range 3 {
		p.ping(0, false)
	}
	assert.Equal(t, Answering, p.after(time.Second).State)
	r = p.after(time.Second)
	assert.Equal(t, Silent, r.State)
	assert.InDelta(t, 0.75, r.Loss, 0.001)
}

func TestOneSlowAnswerMovesNoFigure(t *testing.T) {
	p := newPath()
	for i := range 16 {
		p.ping(map[bool]time.Duration{false: time.Millisecond, true: 900 * time.Millisecond}[i == 7], false)
	}
	r := p.after(time.Second)
	assert.Equal(t, []time.Duration{time.Millisecond, 0}, []time.Duration{r.RTT, r.Jitter})
	for range 9 {
		p.ping(150*time.Millisecond, false)
	}
	r = p.after(time.Second)
	assert.Equal(t, []time.Duration{150 * time.Millisecond, time.Millisecond}, []time.Duration{r.RTT, r.Lowest})
}

func TestAnswersThatFitNoPingAreIgnored(t *testing.T) {
	p := newPath()
	p.nextSeq = 65535
	p.ping(time.Millisecond, false)
	p.ping(0, false)
	for _, seq := range []uint16{65534, 65535, 1, 30000} {
		p.answered(seq, p.now.Add(time.Hour))
	}
	r := p.after(time.Second)
	assert.Equal(t, Totals{Answered: 1, Lost: 1}, r.Totals)
	assert.Equal(t, time.Millisecond, r.RTT)
}

func TestARateLimitLosesNoPingSingly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rate, depth := rapid.Float64Range(0.5, 45).Draw(t, "rate"), rapid.Float64Range(1, 10).Draw(t, "depth")
		p, tokens := newPath(), depth
		for range 200 {
			for _, second := range []bool{false, true} {
				if tokens < 1 {
					p.ping(0, second)
					continue
				}
				tokens--
				p.ping(time.Millisecond, second)
			}
			p.after(tick)
			tokens = min(tokens+rate*tick.Seconds(), depth)
		}
		r := p.after(timeout)
		require.NotZero(t, r.Lost)
		require.Zero(t, r.LostSingly)

		p.ping(0, false)
		p.ping(time.Millisecond, true)
		require.EqualValues(t, 1, p.after(timeout).LostSingly)
	})
}
