package controller

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gameserver.relay/relay/internal/discovery"
)

const (
	// defaultRetention is for a fixed port that has no workload to go with.
	defaultRetention = 24 * time.Hour

	// workloadPoll is how often a retained port's workload is looked for. Few ports
	// are ever retained, so this costs less than watching every workload.
	workloadPoll = 5 * time.Second
)

// letGo deals with a claim that is no longer in use. Releasing can't be undone,
// so it first asks the API server whether the cache has the truth about a live
// owner: another controller may have served it on news that we have yet to hear.
func (c *Controller) letGo(ctx context.Context, v view, o *offer, cl claim) (err error) {
	// A server that is there, and has what it wants or wants nothing of ours, has no use for it.
	unwanted := v.server != nil && v.server.Pool != cl.pool || v.live() && (o.ports != nil || v.owns(cl))
	if (!v.owns(cl) || v.live()) && !cl.retained && !isGroup(v.key) {
		var left bool
		if left, err = c.confirmUnused(ctx, v, cl); err != nil {
			return err
		}
		unwanted = unwanted || left
	}
	retain := cl.policy.Fixed && !unwanted
	if retain && cl.retained {
		if retain, err = c.stillRetained(ctx, cl); err != nil {
			return err
		}
	}
	if retain {
		if c.queue.AddAfter(v.key, min(workloadPoll, cl.policy.retention())); cl.retained && cl.stored {
			return nil
		}
	}
	if isGroup(v.key) {
		if err := c.withdrawStrays(ctx, cl); err != nil {
			return err
		}
	}
	if !retain || !cl.retained {
		cl.since = time.Now()
	}
	cl.retained, cl.released = retain, !retain
	if _, err := c.save(ctx, cl); err != nil {
		return err
	}
	if retain {
		c.options.Log.Info("port retained", "server", v.key.String(), "port", cl.port)
	} else {
		c.options.Log.Info("port released", "server", v.key.String(), "port", cl.port)
	}
	return nil
}

// confirmUnused reports whether the claim's owner lives on, out of our sight.
func (c *Controller) confirmUnused(ctx context.Context, v view, cl claim) (left bool, err error) {
	s, err := c.cluster.Fetch(ctx, cl.owner.kind, v.key)
	switch {
	case apierrors.IsForbidden(err) && c.cluster.Knows(v.key):
		return false, nil // its namespace is being deleted, and our Role with it
	case err != nil || s == nil || s.UID != cl.owner.uid || !s.Live():
		return false, err
	case !v.owns(cl) && !c.cluster.Watches(s):
		return true, c.publisher.withdraw(ctx, s) // or it would send players to the port's next owner
	case !v.owns(cl) || s.Version != v.server.Version:
		return false, errCacheBehind
	}
	return false, nil
}

// retention is how long a fixed port waits for its server to come back.
func (p policy) retention() time.Duration {
	switch {
	case p.RetentionSeconds > 0:
		return time.Duration(p.RetentionSeconds) * time.Second
	case p.WorkloadName != "":
		return 1<<63 - 1
	}
	return defaultRetention
}

func (c *Controller) stillRetained(ctx context.Context, cl claim) (bool, error) {
	pool, waited := c.pools[cl.pool], time.Since(cl.since)
	if pool == nil || waited >= cl.policy.retention() {
		return false, nil
	}
	// A pool's retention is a ceiling too, and lowering it frees ports that are already retained.
	if ceiling := pool.Defaults.policy; ceiling.RetentionSeconds > 0 && waited >= ceiling.retention() {
		return false, nil
	}
	if cl.policy.WorkloadName == "" {
		return true, nil
	}
	return c.workloads.exists(ctx, c.cluster, workload{cl.owner.Namespace, discovery.Workload{Kind: cl.policy.WorkloadKind, Name: cl.policy.WorkloadName}})
}

// withdrawStrays withdraws the Pods that publish a group's port, and that no reconcile
// of their own will put right: they may have left while no controller ran.
func (c *Controller) withdrawStrays(ctx context.Context, cl claim) error {
	servers, err := c.cluster.FetchPublished(ctx, discovery.PlainPod.Name, cl.owner.Namespace)
	if apierrors.IsForbidden(err) { // its namespace is being deleted, and our Role with it
		return nil
	}
	for _, s := range servers {
		if served := c.cluster.Watches(s) && c.pools[s.Pool] != nil; served || !s.Live() || !c.publishes(s, cl) {
			continue
		}
		if err := ignoreNotFound(c.publisher.withdraw(ctx, s)); err != nil {
			return err
		}
		c.publisher.forget(s.Key)
	}
	return err
}

// publishes reports whether a Pod names a group's port. The address tells for one that
// no longer names the group, and the group for one whose pool has taken the address with it.
func (c *Controller) publishes(s *discovery.Server, cl claim) bool {
	group, _ := groupOf(s)
	addresses := addressesOf(c.frontsOf(cl.pool), cl.port)
	return slices.ContainsFunc(publishedEndpoints(s), func(e discovery.Endpoint) bool {
		return e.Port == cl.port && (group == cl.owner.Key || slices.Contains(addresses, e.Address))
	})
}
