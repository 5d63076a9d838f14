package forward

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"gameserver.relay/relay/internal/forward/admit"
	"gameserver.relay/relay/internal/forward/kerneltcp"
	"gameserver.relay/relay/internal/forward/loop"
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/snapshot"
	"gameserver.relay/relay/internal/route"
)

// collectTimeout is how long a reading waits for the workers. The RTNL lock can hold up the kernel worker for seconds.
const collectTimeout = time.Second

// kernelWorker is the loop that admits and watches the connections that the kernel forwards. It has no sockets of routes.
type kernelWorker struct {
	worker
	conns *kerneltcp.Worker
}

func (f *Forwarder) startKernelWorker() error {
	l, err := loop.New()
	if err != nil {
		return err
	}
	o := &f.options
	f.kernel = &kernelWorker{worker{loop: l, admission: f.admission.NewWorker(l.Post)}, kerneltcp.NewWorker(l, kerneltcp.Options{
		Connections: min(o.OffloadSessions, o.MaxSessions), ConnectTimeout: o.ConnectTimeout, Keepalive: o.Keepalive,
		ProxiedFrom: o.ProxiedFrom, DSCP: o.DSCP, Control: f.controlOptions(), SessionLog: o.SessionLog, Log: o.Log,
	})}
	f.loops = append(f.loops, l)
	f.running.Go(l.Run)
	return nil
}

// ensureKernelShard gives a listening route a listener on the kernel worker. It keeps that
// until it is closed, since its connections go on if it no longer asks for the kernel.
func (f *Forwarder) ensureKernelShard(a *activeRoute) {
	if a.kernel != nil || a.shards == nil || f.kernel == nil {
		return
	}
	gate := admit.NewGates(a.route, &a.shared, []*admit.Worker{f.kernel.admission})[0]
	gate.RouteCounters = &meter.RouteCounters{}
	s := &shard{worker: &f.kernel.worker, gate: gate, counters: gate.RouteCounters}
	_ = f.kernel.loop.Call(context.Background(), func() { s.listener, s.err = f.kernel.conns.Listen(gate) }) // only the context can fail it
	if a.noKernel = s.err; s.err == nil {
		a.kernel = s
		f.namespaces.Track(s.counters, &a.route)
	}
}

// kernelStatus reports whether the kernel takes a TCP route's new connections, and why some or all are spliced if it asks for that.
func (f *Forwarder) kernelStatus(a *activeRoute) (active bool, spliced error) {
	switch r := &a.route; {
	case r.Protocol != route.TCP || r.Policy.TCPPath != route.Kernel:
		return false, nil
	case a.kernel == nil || !kerneltcp.Wanted(r):
		return false, cmp.Or(r.CheckKernelTCP(), f.noOffload, a.noKernel)
	}
	return true, a.kernel.listener.(*kerneltcp.Listener).LastSpliced()
}

// collectKernel returns the kernel worker's counters, and brings its routes' up to date.
func (f *Forwarder) collectKernel(ctx context.Context) (meter.Counters, error) {
	counters := new(meter.Counters)
	if f.kernel == nil {
		return *counters, nil
	}
	var step func() bool
	for done := false; !done; {
		err := f.kernel.loop.Call(ctx, func() {
			if step == nil {
				step = f.kernel.conns.Collect()
			}
			done = step()
			*counters = f.kernel.conns.Counters
		})
		if err != nil {
			return meter.Counters{}, fmt.Errorf("the worker for TCP in the kernel doesn't answer: %w", err)
		}
	}
	return *counters, nil
}

// restoreKernel takes over the connections that the old process had in the kernel, and returns how many it has kept.
func (f *Forwarder) restoreKernel(old []snapshot.KernelConn) (kept int) {
	listeners := make([]*kerneltcp.Listener, len(old))
	f.mu.Lock()
	for i := range old {
		if a := f.routes[old[i].Key]; a != nil && a.route.Protocol == route.TCP {
			if f.ensureKernelShard(a); a.kernel != nil {
				listeners[i] = a.kernel.listener.(*kerneltcp.Listener)
			}
		}
	}
	f.mu.Unlock()
	if f.kernel != nil && len(old) > 0 {
		_ = f.kernel.loop.Call(context.Background(), func() { // only the context can fail it
			for i, l := range listeners {
				if l != nil && l.Restore(&old[i]) {
					kept++
				}
			}
		})
	}
	return kept
}
