package forward

import (
	"context"
	"time"

	"gameserver.relay/relay/internal/forward/loop"
	"gameserver.relay/relay/internal/forward/meter"
)

const (
	// lateBucket is the first of meter.Transit's buckets that is over 65 ms, which players notice.
	lateBucket = 13

	stallCheckInterval = 10 * time.Millisecond
	stallWatchDuration = 5 * time.Second
)

// WorkerDelays counts the ways in which one worker has held its sessions up.
type WorkerDelays struct {
	Datagrams, Late uint64        // Late ones spent over 65 ms in the edge
	Overflows       uint64        // datagrams that it didn't read in time
	Stalled         time.Duration // the sum of its pauses of over 65 ms, while it was watched
}

// Delays asks each worker for its counts. With watch, it also has them time their own pauses for the next few seconds.
func (f *Forwarder) Delays(ctx context.Context, watch bool) ([]WorkerDelays, error) {
	delays := make([]WorkerDelays, len(f.workers))
	for i, w := range f.workers {
		var (
			counters meter.Counters
			stalled  time.Duration
		)
		err := f.call(ctx, i, func() {
			if watch {
				w.stalls.extend(w.loop)
			}
			counters, stalled = w.udp.Counters, w.stalls.read()
		})
		if err != nil {
			return nil, err
		}
		d := WorkerDelays{Overflows: counters.Drops[meter.ReceiveOverflow], Stalled: stalled}
		for bucket, n := range counters.Transit.Counts {
			if d.Datagrams += n; bucket >= lateBucket {
				d.Late += n
			}
		}
		delays[i] = d
	}
	return delays, nil
}

// stallWatch measures how late a timer of a worker's loop is. That is the only sign of a stall
// for TCP, whose bytes have no receive timestamps. It belongs to the loop.
type stallWatch struct {
	loop     *loop.Loop
	timer    loop.Timer
	due, end time.Duration // due is 0 while it isn't running
	stalled  time.Duration
}

func (s *stallWatch) extend(l *loop.Loop) {
	s.loop, s.end = l, l.Now()+stallWatchDuration
	s.Expire(l.Now())
}

// read includes a pause that has just ended, whose timer has yet to run.
func (s *stallWatch) read() time.Duration {
	if s.due != 0 {
		s.Expire(s.loop.Now())
	}
	return s.stalled
}

// Expire implements loop.Expirer.
func (s *stallWatch) Expire(now time.Duration) {
	if late := now - s.due; s.due != 0 && late > meter.TransitBound(lateBucket-1) {
		s.stalled += late
	}
	if s.due = 0; now < s.end {
		s.due = now + stallCheckInterval
		s.loop.Schedule(&s.timer, s.due, s)
	}
}
