package controller

import (
	"time"
)

// PortCounts reports how many ports each pool has in each state.
func (c *Controller) PortCounts(report func(pool, state string, ports int)) {
	for name, pool := range c.pools {
		u := c.ledger.usage(pool, time.Now())
		report(name, "used", u.used)
		report(name, "retained", u.retained)
		report(name, "quarantined", u.resting)
		report(name, "free", u.free)
	}
}

// SetAsideCounts reports how many of each pool's free ports only a server that asks for one can have.
func (c *Controller) SetAsideCounts(report func(pool string, ports int)) {
	for name, pool := range c.pools {
		report(name, c.ledger.usage(pool, time.Now()).setAside)
	}
}

// ServiceCounts reports how many of each pool's Services have an address, and how many don't.
// One that is wanted and couldn't be created, as under a quota, doesn't.
func (c *Controller) ServiceCounts(report func(pool, state string, services int)) {
	all := c.services.all()
	for name, pool := range c.pools {
		ready, wanted := len(c.services.fronts(name)), c.layoutOf(pool, all[name]).ports
		for _, s := range all[name] {
			delete(wanted, s.name)
		}
		report(name, "ready", ready)
		report(name, "pending", max(len(all[name])-ready, 0)+len(wanted))
	}
}
