package controller

import (
	"sync"
	"time"

	"gameserver.relay/relay/internal/discovery"
)

// unavailableGrace is how long a server lacks its agent, or an edge to send from, before
// it gets an Event. It outlasts a restart of either, and their search for a new leader.
const unavailableGrace = 10 * time.Second

// timers measure how long a condition has held for each server. A new leader starts them again.
type timers struct{ since sync.Map }

// observe records whether the condition holds, and returns for how long it has.
func (t *timers) observe(key discovery.Key, holds bool) time.Duration {
	if !holds {
		t.since.Delete(key)
		return 0
	}
	start, _ := t.since.LoadOrStore(key, time.Now())
	return max(time.Since(start.(time.Time)), 1)
}

// outlasts reports whether a condition that has held for age has used up its grace.
// If it holds and hasn't, the server is reconciled again when it will have.
func (c *Controller) outlasts(key discovery.Key, age, grace time.Duration) bool {
	if age > 0 && age < grace {
		c.env.ReconcileQueue.AddAfter(key, grace-age)
	}
	return age >= grace
}
