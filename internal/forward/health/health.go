// Package health checks actively whether routes' backends are alive. It runs on goroutines and sockets
// of its own, and a worker only reads a status, as a session opens. It never ends a session.
//
// Routes that ask for the same check of the same backend share one target. Each target has a timer,
// which puts it in a queue. A bounded number of goroutines serve each queue, at a bounded rate.
package health

import (
	"context"
	"log/slog"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"gameserver.relay/relay/internal/route"
)

// Options configure a Checker.
type Options struct {
	// Parallel bounds the checks that are under way in each of the two queues. A check holds one descriptor.
	Parallel int

	// CountDescriptors is told as each one is opened and closed.
	CountDescriptors func(n int)

	// SourcePort picks the port for a UDP check, or returns 0 to leave that to the kernel.
	// remembered says that the backend will map the port to the address in a PROXY header.
	// last is the port that it maps already, which is the best choice, or 0.
	SourcePort func(backend netip.AddrPort, remembered bool, last uint16) uint16

	Log *slog.Logger
}

// Checker runs the checks of all routes. It has no goroutine while there are none. It is safe for concurrent use.
type Checker struct {
	options Options
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	results [Results]atomic.Uint64

	mu         sync.Mutex
	targets    map[probe]*target
	started    map[netip.AddrPort]time.Time // each backend's last check, of whatever kind
	fast, slow queue
	logs       logLimit
}

// New returns a Checker with nothing to check.
func New(o Options) *Checker {
	c := &Checker{options: o, targets: map[probe]*target{}, started: map[netip.AddrPort]time.Time{}}
	c.ctx, c.stop = context.WithCancel(context.Background())
	return c
}

// Close ends the checks that are under way, and starts no more.
func (c *Checker) Close() {
	c.mu.Lock()
	c.stop()
	for _, t := range c.targets {
		t.timer.Stop()
	}
	c.mu.Unlock()
	c.running.Wait()
}

// Watch checks a route's backends until Release. A backend that is watched
// already keeps its status, so watch a route's new version before releasing the old.
func (c *Checker) Watch(r *route.Route) *Watch {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := &Watch{backends: r.Backends, targets: make(map[netip.AddrPort]*target, len(r.Backends))}
	for _, backend := range r.Backends {
		if w.targets[backend] != nil {
			continue
		}
		p := probeOf(&r.Policy, backend)
		t := c.targets[p]
		if t == nil {
			t = c.add(p, backend)
		}
		t.watches++
		t.server, w.targets[backend] = r.Name, t
	}
	return w
}

// Release stops checking the backends that no other route has.
func (c *Checker) Release(w *Watch) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range w.targets {
		if t.watches--; t.watches == 0 {
			c.remove(t)
		}
	}
}

// Watch has the statuses of one route's backends. Its methods take no lock.
type Watch struct {
	backends []netip.AddrPort
	targets  map[netip.AddrPort]*target
}

// Dead reports whether a backend is. One that has yet to be checked is not.
func (w *Watch) Dead(backend netip.AddrPort) bool {
	t := w.targets[backend]
	return t != nil && t.status.Load().State == Dead
}

// AllDead reports whether every backend is.
func (w *Watch) AllDead() bool {
	for _, backend := range w.backends {
		if !w.Dead(backend) {
			return false
		}
	}
	return true
}

// Status returns the statuses, in the route's order.
func (w *Watch) Status() []BackendStatus {
	all := make([]BackendStatus, len(w.backends))
	for i, backend := range w.backends {
		all[i] = BackendStatus{Backend: backend, Status: *w.targets[backend].status.Load()}
	}
	return all
}
