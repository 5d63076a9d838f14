package meter

import (
	"time"

	"gameserver.relay/relay/internal/route"
)

// Pace holds events to a rate. It is the time at which those so far would have
// ended, had they come evenly. The zero value has seen none.
type Pace time.Duration

// Burst is how far events may run ahead of their rate: a second's worth can come at once.
const Burst = time.Second

// Next returns the pace after one more event.
func (p Pace) Next(now time.Duration, rate route.Limit) Pace {
	return Pace(max(time.Duration(p), now) + time.Second/time.Duration(rate))
}

// Ahead is how far the events have run ahead of their rate.
func (p Pace) Ahead(now time.Duration) time.Duration { return time.Duration(p) - now }

// Allow counts one more event, unless that would exceed the rate.
func (p *Pace) Allow(now time.Duration, rate route.Limit) bool {
	next := p.Next(now, rate)
	if next.Ahead(now) > Burst {
		return false
	}
	*p = next
	return true
}
