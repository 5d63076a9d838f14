package admit

import "sync/atomic"

// overdraft bounds the sessions that are over a cap while they wait for others to be evicted.
const overdraft = 256

// Census counts sessions against a cap, for all workers.
//
// A stranger is a session that its server has never answered, as one from a
// forged source usually is. It has its place only until someone else wants it.
type Census struct {
	live     atomic.Int64
	answered atomic.Int64
}

// Live is the number of sessions.
func (c *Census) Live() int64 { return c.live.Load() }

func (c *Census) strangers() int64 { return c.live.Load() - c.answered.Load() }

// hasRoom reports whether there is a place, if need be a stranger's. So many of those don't count.
func (c *Census) hasRoom(limit, spared int64) bool {
	return c.answered.Load() < limit && c.live.Load() < limit+spared+overdraft
}

// settle makes a stranger's place its own, if there is still room.
func (c *Census) settle(limit int64) bool {
	if c.answered.Add(1) > limit {
		c.answered.Add(-1)
		return false
	}
	return true
}

// holdsShare reports whether one of so many holders has an average share of the
// strangers. Only such a one evicts, so the worker with the flood pays, and not
// one whose only stranger is a player just arrived.
func (c *Census) holdsShare(held, holders int) bool {
	return held > 0 && int64(held*holders) >= c.strangers()
}
