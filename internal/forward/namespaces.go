package forward

import "gameserver.relay/relay/internal/forward/meter"

// NamespaceTraffic is what each namespace's routes have carried since the start. The
// kernel's part is as of the last call of Stats or Routes.
func (f *Forwarder) NamespaceTraffic() map[meter.NamespaceKey]*meter.Volume {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.namespaces.Totals()
}

// newCounters returns counters for one of a route's shards.
func (f *Forwarder) newCounters(a *activeRoute) *meter.RouteCounters {
	c := &meter.RouteCounters{}
	f.namespaces.Track(c, &a.route)
	return c
}

// retireCounters must come after the task that ends the sessions which use c. The offload
// adds a session's last packets only when it removes that, so they are final after a turn in both queues.
func (f *Forwarder) retireCounters(w *worker, c *meter.RouteCounters) {
	f.namespaces.Retire(c)
	finish := func() { c.Final.Store(true) }
	if f.offload == nil {
		w.loop.Post(finish)
	} else {
		w.loop.Post(func() { f.offload.AfterRemovals(finish) })
	}
}
