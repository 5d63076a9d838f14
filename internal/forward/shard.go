package forward

import (
	"context"
	"iter"
	"net/netip"
	"slices"

	"gameserver.relay/relay/internal/forward/admit"
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/route"
)

// Each of these keeps a worker from its packets for some tens of microseconds.
const (
	readsPerRound  = 64
	closesPerRound = 8 // the end of a session can close a socket
)

// shard is a route's listener on one worker.
type shard struct {
	worker   *worker
	gate     *admit.Gate          // belongs to the worker
	counters *meter.RouteCounters // the gate's; guarded by Forwarder.mu

	// Written by the worker. Others may read them after a barrier.
	listener listener
	err      error
}

// listener is what udp and tcp have in common. Its methods must run on its worker's loop.
type listener interface {
	Update(route.Route)
	Sessions(meter.Picker) iter.Seq[meter.Session]
	Kick(picks func(player netip.AddrPort) bool, why meter.End) iter.Seq[bool]
	Close()
}

// collect has a shard's worker run one of its listener's sequences, a few steps in each round.
func collect[T any](ctx context.Context, s *shard, stepsPerRound int, sequence func(listener) iter.Seq[T]) ([]T, error) {
	return collectPaced(ctx, s, stepsPerRound, sequence, func() {})
}

// collectPaced is collect, and calls wait before each round, on the caller's goroutine.
func collectPaced[T any](ctx context.Context, s *shard, stepsPerRound int, sequence func(listener) iter.Seq[T], wait func()) ([]T, error) {
	var (
		found []T
		done  bool
	)
	next, stop := iter.Pull(func(yield func(T) bool) {
		if s.err == nil {
			sequence(s.listener)(yield)
		}
	})
	defer s.worker.loop.Post(stop)
	for !done {
		wait()
		found = slices.Grow(found, stepsPerRound) // here, so that the worker copies nothing
		err := s.worker.loop.Call(ctx, func() {
			for range stepsPerRound {
				item, more := next()
				if done = !more; done {
					return
				}
				found = append(found, item)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}
