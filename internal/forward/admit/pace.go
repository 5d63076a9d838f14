package admit

import (
	"time"

	"gameserver.relay/relay/internal/route"
)

// Pace holds events to a rate. It is the time at which those so far would have
// ended, had they come evenly. The zero value has seen none.
type Pace time.Duration

// Next returns the pace after one more event, where rate of them may come in a period.
func (p Pace) Next(now time.Duration, rate route.Limit, period time.Duration) Pace {
	return Pace(max(time.Duration(p), now) + period/time.Duration(rate))
}

// Ahead is how far the events have run ahead of their rate.
func (p Pace) Ahead(now time.Duration) time.Duration { return time.Duration(p) - now }

// Allow counts one more event, unless that would exceed the rate. A period's worth can come at once.
func (p *Pace) Allow(now time.Duration, rate route.Limit, period time.Duration) bool {
	next := p.Next(now, rate, period)
	if next.Ahead(now) > period {
		return false
	}
	*p = next
	return true
}
