package sessionlog

import "time"

// minBurstTime lets a few matches end at once, however short the interval is.
const minBurstTime = time.Minute

// limiter is a token bucket of lines. It holds an interval's worth, since the lines of open sessions all come at once.
type limiter struct {
	rate, burst, tokens float64
	filled              time.Time
}

func newLimiter(rate int, interval time.Duration, now time.Time) limiter {
	burst := float64(rate) * max(interval, minBurstTime).Seconds()
	return limiter{rate: float64(rate), burst: burst, tokens: burst, filled: now}
}

// allow takes a token for a route that has had so many in this interval. A route must leave
// as many as it has had, so a flood on one route leaves lines for the players of the others.
func (l *limiter) allow(now time.Time, had int) bool {
	if now.After(l.filled) {
		l.tokens, l.filled = min(l.tokens+l.rate*now.Sub(l.filled).Seconds(), l.burst), now
	}
	if l.tokens < float64(had+1) {
		return false
	}
	l.tokens--
	return true
}
