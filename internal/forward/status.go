package forward

import (
	"context"
	"fmt"
	"slices"

	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/route"
)

// State is what a route is doing.
type State string

// The states of a route.
const (
	Open       State = "open"
	Closed     State = "closed"     // it holds its port, and admits nobody
	Unresolved State = "unresolved" // it has no backend address
	Failed     State = "failed"     // it can't listen, or lacks a key
)

// States lists every State.
var States = []State{Open, Closed, Unresolved, Failed}

// RouteStatus is a route and how it fares.
type RouteStatus struct {
	route.Route
	State    State
	Err      error // when Failed
	Sessions int64
}

// WorkerStats is one worker's counters, by protocol.
type WorkerStats [2]meter.Counters

func (p *port) state() State {
	switch {
	case p.fault() != nil:
		return Failed
	case p.route.Closed:
		return Closed
	case len(p.route.Backends) == 0 && !p.route.Kind.Local():
		return Unresolved
	}
	return Open
}

// Routes returns every route, in order of port.
func (f *Forwarder) Routes() []RouteStatus {
	f.mu.Lock()
	routes := make([]RouteStatus, 0, len(f.ports))
	for _, p := range f.ports {
		routes = append(routes, RouteStatus{Route: p.given, State: p.state(), Err: p.fault(), Sessions: p.server.Live()})
	}
	f.mu.Unlock()
	slices.SortFunc(routes, func(a, b RouteStatus) int { return a.Compare(b.Key) })
	return routes
}

// RouteCounts returns the number of routes in each state.
func (f *Forwarder) RouteCounts() map[State]int {
	f.mu.Lock()
	defer f.mu.Unlock()
	counts := map[State]int{}
	for _, p := range f.ports {
		counts[p.state()]++
	}
	return counts
}

// Stats asks each worker for its counters. It fails if one is stuck.
func (f *Forwarder) Stats(ctx context.Context) ([]WorkerStats, error) {
	stats := make([]WorkerStats, len(f.workers))
	for i, w := range f.workers {
		err := w.loop.Call(ctx, func() {
			stats[i] = WorkerStats{route.UDP: w.udp.Counters, route.TCP: w.tcp.Counters}
		})
		if err != nil {
			return nil, fmt.Errorf("worker %d doesn't answer: %w", i, err)
		}
	}
	return stats, nil
}
