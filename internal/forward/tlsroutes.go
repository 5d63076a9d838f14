package forward

import (
	"fmt"
	"slices"

	"gameserver.relay/relay/internal/forward/admit"
	"gameserver.relay/relay/internal/forward/tcp"
	"gameserver.relay/relay/internal/route"
)

// ensureTLSShards gives a route that ends TLS a listener on each TLS worker. It keeps those until it is closed, since
// its connections go on if it no longer ends TLS. Call it before any other worker gets the route, so that none is turned away.
func (f *Forwarder) ensureTLSShards(a *activeRoute) {
	if a.tlsErr = nil; a.tlsShards != nil || !a.route.EndsTLS() {
		return
	}
	if f.tls.Load() == nil {
		if err := f.startTLS(); err != nil {
			a.tlsErr, f.tlsFailed = fmt.Errorf("start the workers for TLS: %w", err), true
			return
		}
	}
	if m := a.mux; m == nil {
		f.startTLSShards(a, func(_ int, w *worker, gate *admit.Gate) listener { return w.tcp.ListenForTransfers(gate) })
	} else {
		if m.tlsShards == nil {
			f.startTLSShards(&m.activeRoute, func(_ int, w *worker, gate *admit.Gate) listener {
				return tcp.NewMux(w.tcp.ListenForTransfers(gate), classifiers[gate.Route.Kind])
			})
		}
		muxes := m.tlsShards
		f.startTLSShards(a, func(i int, _ *worker, gate *admit.Gate) listener { return listenBehind(muxes[i].listener, gate) })
	}
}

// retryTLS returns the keys of the routes that have got their listeners, after the workers had failed to start.
func (f *Forwarder) retryTLS() (recovered []route.Key) {
	if !f.tlsFailed {
		return nil
	}
	f.tlsFailed = false
	for key, a := range f.routes {
		if a.tlsErr != nil && a.shards != nil {
			if f.ensureTLSShards(a); a.err() == nil {
				recovered = append(recovered, key)
			}
		}
	}
	return recovered
}

func (f *Forwarder) startTLSShards(a *activeRoute, start func(i int, w *worker, gate *admit.Gate) listener) {
	for i, w := range f.tls.workers() {
		gate := admit.NewGates(a.route, &a.shared, []*admit.Worker{w.admission})[0]
		gate.RouteCounters = f.newCounters(a)
		s := &shard{worker: w, gate: gate, counters: gate.RouteCounters}
		a.tlsShards = append(a.tlsShards, s)
		w.loop.Post(func() { s.listener = start(i, w, gate) })
	}
}

// certificateErr says why a route that ends TLS can finish no handshake.
func (f *Forwarder) certificateErr(r *route.Route) error {
	store := f.options.TLS.Certificates
	if !r.EndsTLS() || store == nil || slices.ContainsFunc(r.Certificates, func(name string) bool { return store.Get(name) != nil }) {
		return nil
	}
	return fmt.Errorf("the edge has not been given the certificate %q", r.Certificates[0])
}

func (a *activeRoute) closeTLSShards() {
	for _, s := range a.tlsShards {
		s.worker.loop.Post(func() { s.listener.Close() })
	}
	a.tlsShards = nil
}
