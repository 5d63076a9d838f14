package controller

import (
	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// Recheck tells the controller that the sink's Err for a route has changed. It
// never blocks.
func (c *Controller) Recheck(key route.Key) {
	if server, ok := c.routes.servers.Load(key); ok {
		c.queue.Add(server.(discovery.Key))
	}
}

func (c *Controller) serverChanged(key discovery.Key) {
	for _, group := range c.regroup(key) {
		c.changed(group)
	}
	c.changed(key)
}

func (c *Controller) changed(key discovery.Key) {
	c.rerouting.Add(key)
	c.queue.Add(key)
}

func (c *Controller) claimChanged(_ discovery.Key, cl claim, deleted bool) {
	if deleted {
		c.ledger.deleted(cl.port, cl.version)
		c.changed(cl.owner.Key)
	} else if c.observe(cl) && !cl.released {
		c.changed(cl.owner.Key)
	}
}

// observe records a RelayPort, and queues the others whom it concerns.
func (c *Controller) observe(cl claim) (news bool) {
	old, news := c.ledger.observe(cl)
	if !news {
		return false
	}
	if old != nil && !old.released && (cl.released || old.owner != cl.owner) {
		c.changed(old.owner.Key)
	}
	return true
}
