package forward

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"gameserver.relay/relay/internal/forward/admit"
	"gameserver.relay/relay/internal/forward/loop"
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/tcp"
	"gameserver.relay/relay/internal/forward/tlsterm"
	"gameserver.relay/relay/internal/keypair"
	"gameserver.relay/relay/internal/route"
)

const tlsPollInterval = 50 * time.Millisecond

// TLSOptions are for the routes that end TLS.
type TLSOptions struct {
	Certificates     *keypair.Store // may be nil if no route does
	MaxHandshakes    int
	HandshakeTimeout time.Duration
	CPUs             []int // that all work on TLS is kept to; nil for any
}

// tlsWorkers encrypt and decrypt, so that the other workers never do. They have no sockets of
// routes, and adopt connections from the terminator. They start with the first route that ends TLS.
type tlsWorkers struct {
	workers    []*worker
	terminator *tlsterm.Terminator
	running    sync.WaitGroup
}

// lazyTLS is the tcp.Terminator of every worker. It has no tlsWorkers until they have started.
type lazyTLS struct{ atomic.Pointer[tlsWorkers] }

func (l *lazyTLS) Terminate(t *tcp.Transfer) meter.Reason {
	if started := l.Load(); started != nil {
		return started.terminator.Terminate(t)
	}
	return meter.SocketError
}

func (l *lazyTLS) workers() []*worker {
	if started := l.Load(); started != nil {
		return started.workers
	}
	return nil
}

func (l *lazyTLS) stats() tlsterm.Stats {
	if started := l.Load(); started != nil {
		return started.terminator.Stats()
	}
	return tlsterm.Stats{}
}

func (f *Forwarder) startTLS() (err error) {
	o, t, n := f.options.TLS, new(tlsWorkers), len(f.workers)
	if o.Certificates == nil {
		return errors.New("only an edge can end TLS")
	}
	if o.CPUs != nil {
		n = len(o.CPUs)
	}
	var adopters []tlsterm.Worker
	for range n {
		w, err := f.startTLSWorker(&t.running)
		if err != nil {
			t.stopWorkers()
			return err
		}
		t.workers, adopters = append(t.workers, w), append(adopters, tlsterm.Worker{Loop: w.loop, TCP: w.tcp})
	}
	t.terminator, err = tlsterm.New(tlsterm.Options{
		Certificates: o.Certificates, MaxHandshakes: o.MaxHandshakes, Timeout: o.HandshakeTimeout, CPUs: o.CPUs, Log: f.options.Log,
	}, adopters)
	if err != nil {
		t.stopWorkers()
		return err
	}
	raiseMaxProcs(len(f.workers) + 2*n)
	f.tls.Store(t)
	return nil
}

func (f *Forwarder) startTLSWorker(running *sync.WaitGroup) (*worker, error) {
	l, err := loop.New()
	if err != nil {
		return nil, err
	}
	w := &worker{loop: l, admission: f.admission.NewTCPWorker(l.Post)}
	f.attachTCP(w, f.newMapper(), new(meter.Counters))
	running.Go(func() {
		defer w.tcp.Close()
		if cpus := f.options.TLS.CPUs; cpus != nil {
			tlsterm.RunOnOwnThread("relay-tls", cpus, l.Run)
		} else {
			l.Run()
		}
	})
	return w, nil
}

func (t *tlsWorkers) stopWorkers() {
	for _, w := range t.workers {
		w.loop.Post(w.control.Close)
		w.loop.Stop()
	}
	t.running.Wait()
}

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

// TLSConnections counts the connections on which TLS is ended, with those that are in their handshakes.
func (f *Forwarder) TLSConnections(ctx context.Context) (int, error) {
	n := int(f.tls.stats().InProgress) // first, since a connection goes from there to a worker
	for _, w := range f.tls.workers() {
		var connections int
		if err := w.loop.Call(ctx, func() { connections = w.tcp.Connections() }); err != nil {
			return 0, err
		}
		n += connections
	}
	return n, nil
}

// AwaitTLS is for after Release. It returns once no connection with TLS is left, or ctx has ended.
func (f *Forwarder) AwaitTLS(ctx context.Context) error {
	for ; ; time.Sleep(tlsPollInterval) {
		if n, err := f.TLSConnections(ctx); n == 0 || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
	}
}

// closeTLS follows Release, so no worker starts a handshake. After a hand-over the routes are still there, and it ends their connections.
func (f *Forwarder) closeTLS() {
	t := f.tls.Load()
	if t == nil {
		return
	}
	t.terminator.Close()
	f.closing.Store(true)
	f.mu.Lock()
	for _, a := range f.routes {
		a.closeTLSShards()
	}
	for _, m := range f.muxes {
		m.closeTLSShards()
	}
	f.mu.Unlock()
	t.stopWorkers()
}

func (a *activeRoute) closeTLSShards() {
	for _, s := range a.tlsShards {
		s.worker.loop.Post(func() { s.listener.Close() })
	}
	a.tlsShards = nil
}
