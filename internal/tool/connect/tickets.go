package connect

import (
	"sync"
	"time"

	"gameserver.relay/relay/ticket"
)

// freshFor is a little less than the five minutes that a renewed ticket lasts at least.
const freshFor = 4*time.Minute + 30*time.Second

// tickets chooses the one to dial with. So a game can open another socket in mid-match, after its first ticket has expired or its key has gone.
type tickets struct {
	given ticket.Ticket

	mu        sync.Mutex
	renewed   ticket.Ticket
	renewedAt time.Time // by the wall clock, which goes on while the machine sleeps
}

func (t *tickets) renew(renewed ticket.Ticket, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.renewed, t.renewedAt = renewed, now.Round(0)
}

// best prefers a fresh renewal, which has the newest key, even if the given ticket lasts longer.
// It compares no expiry with this machine's clock, which may be wrong.
func (t *tickets) best(now time.Time) ticket.Ticket {
	t.mu.Lock()
	defer t.mu.Unlock()
	if now.Sub(t.renewedAt) < freshFor || t.renewed.Claims().Expires.After(t.given.Claims().Expires) {
		return t.renewed
	}
	return t.given
}
