package controller

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// bindGrace is how long a port may be unavailable before the server is withdrawn
// or moved. A process that is on its way out holds a port for less.
const bindGrace = 3 * time.Second

var errCacheBehind = errors.New("the cache is behind the API server")

// reconcile takes its steps in an order in which every state on the way is
// safe: a port is claimed before it is routed and routed before it is
// published, and it is released only when it is no longer published.
func (c *Controller) reconcile(ctx context.Context, key discovery.Key) error {
	v := c.view(key)
	claims := v.kept()
	var (
		ports        []discovery.Port // nil unless the server has all that it asks for
		trouble, err error
	)
	if v.live() && v.pool != nil {
		var own []claim
		if ports, own, trouble = c.assign(ctx, v); ports != nil {
			claims = append(slices.DeleteFunc(claims, v.owns), own...)
		}
	}
	c.reroute(key)

	if v.live() {
		unrouted := c.routes.err(v.table(claims, nil))
		if unrouted != nil && !errors.Is(unrouted, route.ErrPending) {
			trouble = cmp.Or(trouble, unrouted)
			c.queue.AddAfter(key, bindGrace)
		}
		err = c.publish(ctx, v, ports, claims, unrouted)
	} else {
		c.publisher.forget(key)
	}
	if err == nil {
		err = c.tidy(ctx, v, claims)
	}
	return c.conclude(v, cmp.Or(err, trouble))
}

// publish makes a live server's object say where it is, or stop saying what isn't so.
func (c *Controller) publish(ctx context.Context, v view, ports []discovery.Port, claims []claim, unrouted error) error {
	s := v.server
	if v.pool == nil && !slices.ContainsFunc(v.held, v.owns) {
		return nil // another install's, or nobody's
	}
	if c.publisher.ahead(s) {
		return errCacheBehind
	}
	own := slices.DeleteFunc(slices.Clone(claims), func(cl claim) bool { return !v.owns(cl) })
	fronts := c.services.fronts(s.Pool)
	if v.pool != nil {
		fronts = c.fronts(v.pool)
	}
	if ports != nil && unrouted == nil && s.Phase != discovery.Starting {
		if addresses := addressesOf(fronts, own[0].port); addresses != nil {
			return c.publisher.announce(ctx, s, publication(s, ports, own, addresses))
		}
	}
	// What is published stays if it still works, or may in a moment.
	broken := unrouted != nil && !errors.Is(unrouted, route.ErrPending) && c.problems.age(v.key, reasonUnavailable) >= bindGrace
	if !broken && v.pod.Runs(s.UID) && truthful(s, own, fronts) {
		return nil
	}
	return c.publisher.withdraw(ctx, s)
}

// tidy releases the held claims that aren't kept, and stores again any kept one
// whose RelayPort has been deleted.
func (c *Controller) tidy(ctx context.Context, v view, kept []claim) error {
	for _, cl := range v.held {
		var err error
		if i := slices.IndexFunc(kept, func(k claim) bool { return k.port == cl.port }); i < 0 {
			err = c.release(ctx, v, cl)
		} else if !kept[i].stored {
			_, err = c.save(ctx, cl)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// release frees a port. It can't be undone, so it first asks the API server
// whether the cache has the truth about a live owner: another controller may
// have served it on news that we have yet to hear.
func (c *Controller) release(ctx context.Context, v view, cl claim) error {
	if !v.owns(cl) || v.live() {
		s, err := c.cluster.Fetch(ctx, v.key)
		switch {
		case apierrors.IsForbidden(err) && c.cluster.Knows(v.key):
			err = nil // its namespace is being deleted, and our Role with it
		case err != nil:
		case s == nil || s.UID != cl.owner.uid || !s.Live():
		case !c.cluster.Watches(v.key):
			err = c.publisher.withdraw(ctx, s) // or it would send players to the port's next owner
		case !v.owns(cl) || s.Version != v.server.Version:
			err = errCacheBehind
		}
		if err != nil {
			return err
		}
	}
	cl.released, cl.since = true, time.Now()
	if _, err := c.save(ctx, cl); err != nil {
		return err
	}
	c.options.Log.Info("port released", "server", v.key.String(), "port", cl.port)
	return nil
}
