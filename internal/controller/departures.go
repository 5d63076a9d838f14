package controller

import (
	"context"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gameserver.relay/relay/internal/discovery"
)

// departures are the servers that have left a port which wasn't their own: a group's, or a
// pool's one port. They may still publish it, and have no RelayPort to say that we served them.
type departures struct {
	mu      sync.Mutex
	pending map[discovery.Key]departure
	last    departure
}

// departure numbers them. Zero is none.
type departure uint64

func newDepartures() *departures { return &departures{pending: map[discovery.Key]departure{}} }

func (ds *departures) mark(key discovery.Key) {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	ds.last++
	ds.pending[key] = ds.last
}

func (ds *departures) of(key discovery.Key) departure {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	return ds.pending[key]
}

// settle drops a departure that has been dealt with. A later one has yet to be.
func (ds *departures) settle(key discovery.Key, d departure) {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	if ds.pending[key] == d {
		delete(ds.pending, key)
	}
}

// forsakes reports whether a server that had no port of its own has opted out or gone.
// For a member, naming a pool that isn't ours is opting out.
func (c *Controller) forsakes(v view) bool {
	return v.departed != 0 && v.pool == nil && !v.sharing ||
		(v.server == nil || v.server.Pool == "") && c.dedicated.get(v.key).name != ""
}

// withdrawOptedOut is for a Pod that has left the cache. Only the API server can tell its opting out from its deletion.
func (c *Controller) withdrawOptedOut(ctx context.Context, v view) error {
	if v.server != nil || !c.forsakes(v) || !c.options.Pods && !c.options.Kruise {
		return nil
	}
	s, err := c.cluster.Fetch(ctx, discovery.PlainPod.Name, v.key)
	if s != nil && s.Live() {
		if c.cluster.Watches(s) {
			return errCacheBehind
		}
		err = c.publisher.withdraw(ctx, s)
	}
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}
