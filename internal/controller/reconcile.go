package controller

import (
	"cmp"
	"context"
	"slices"
	"time"

	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// view is everything that is known under one server's name.
type view struct {
	key    discovery.Key
	server *discovery.Server // nil if there is none
	pod    discovery.Pod
	pool   *Pool // nil unless the server is ours to serve
	held   []claim
}

func (c *Controller) view(key discovery.Key) view {
	v := view{key: key, held: c.ledger.held(key)}
	if v.server, v.pod = c.cluster.Get(key); v.server != nil {
		v.pool = c.pools[v.server.Pool]
	}
	if v.pod.HostNetwork && !c.options.AllowHostNetwork {
		v.pod.IPs = nil
	}
	return v
}

// live reports whether there is a server that new players could be sent to.
func (v view) live() bool {
	return v.server != nil && !v.server.Deleting && v.server.Phase != discovery.Ended
}

func (v view) owns(c claim) bool { return v.server != nil && v.server.UID == c.owner.uid }

// kept returns the claims that stay if nothing new is asked for. A live server
// keeps its own while it is opted in. Any other keeps them while its Pod runs.
func (v view) kept() []claim {
	return slices.DeleteFunc(slices.Clone(v.held), func(c claim) bool {
		if v.owns(c) && v.pool == nil {
			return true
		}
		return !v.pod.Runs(c.owner.uid) && (!v.owns(c) || !v.live())
	})
}

// restore routes every port that is already claimed, in one change.
func (c *Controller) restore() {
	tables := map[discovery.Key]route.Table{}
	for _, key := range c.ledger.servers() {
		v := c.view(key)
		tables[key] = v.table(v.kept(), nil)
	}
	c.routes.set(tables)
}

// reconcile takes its steps in an order in which every state on the way is
// safe: a port is claimed before it is routed and routed before it is
// published, and it is released only when it is neither.
func (c *Controller) reconcile(ctx context.Context, key discovery.Key) error {
	v := c.view(key)
	claims := v.kept()
	var (
		ports   []discovery.Port // nil unless the server has all that it asks for
		trouble error
	)
	if v.live() && v.pool != nil {
		var own []claim
		if ports, own, trouble = c.assign(ctx, v); ports != nil {
			claims = append(slices.DeleteFunc(claims, v.owns), own...)
		}
	}

	table := v.table(claims, c.routes.of(key))
	c.routes.set(map[discovery.Key]route.Table{key: table})

	var err error
	if v.live() {
		unrouted := c.routes.err(table)
		trouble = cmp.Or(trouble, unrouted)
		err = c.publish(ctx, v, ports, claims, unrouted == nil)
	} else {
		c.written.Delete(key)
	}
	if err == nil {
		err = c.tidy(ctx, v, claims)
	}
	return c.conclude(v, cmp.Or(err, trouble))
}

// tidy releases the held claims that aren't kept, and stores again any kept one
// whose RelayPort has been deleted.
func (c *Controller) tidy(ctx context.Context, v view, kept []claim) error {
	for _, cl := range v.held {
		if i := slices.IndexFunc(kept, func(k claim) bool { return k.port == cl.port }); i < 0 {
			cl.released, cl.since = true, time.Now()
		} else if kept[i].stored {
			continue
		}
		if cl.released && !v.owns(cl) {
			// Another controller may have served a server that our cache has yet to hear of.
			if exists, err := c.cluster.Exists(ctx, v.key, cl.owner.uid); err != nil {
				return err
			} else if exists {
				return errCacheBehind
			}
		}
		if _, err := c.save(ctx, cl); err != nil {
			return err
		}
		if cl.released {
			c.options.Log.Info("port released", "server", v.key.String(), "port", cl.port)
		}
	}
	return nil
}
