package health

import (
	"container/list"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

const (
	// A target whose last check took longer than slowCheck waits in a queue of its own. So
	// backends that hang, however many, don't delay the checks of those that answer.
	slowCheck = 250 * time.Millisecond

	// Each queue starts at most one check in each pace, on average, after a burst.
	pace  = time.Millisecond
	burst = 20
)

// target is one probe that is repeated.
type target struct {
	probe   probe
	verdict atomic.Pointer[Verdict]

	// Guarded by Checker.mu.
	server  string // the name of one of its routes
	watches int
	streak  int
	queue   *queue
	waiting *list.Element // nil unless it is in its queue
	timer   *time.Timer
}

// queue has the targets that are due, in the order in which they became so.
type queue struct {
	due       list.List
	serving   int       // goroutines
	nextStart time.Time // by the rate
}

// add makes a target, whose first check is due at once.
func (c *Checker) add(p probe) *target {
	t := &target{probe: p, queue: &c.fast}
	t.verdict.Store(&Verdict{State: Unknown, Since: time.Now()})
	t.timer = time.AfterFunc(time.Hour, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if t.watches > 0 {
			c.enqueue(t)
		}
	})
	t.timer.Stop()
	c.targets[p] = t
	c.enqueue(t)
	return t
}

func (c *Checker) enqueue(t *target) {
	q := t.queue
	if t.waiting = q.due.PushBack(t); q.serving < c.options.Parallel && c.ctx.Err() == nil {
		q.serving++
		c.running.Go(func() { c.serve(q) })
	}
}

func (c *Checker) dequeue(t *target) {
	if t.waiting != nil {
		t.queue.due.Remove(t.waiting)
		t.waiting = nil
	}
}

// serve checks one target after another, until the queue is empty.
func (c *Checker) serve(q *queue) {
	for t, start := c.next(q); t != nil; t, start = c.next(q) {
		time.Sleep(time.Until(start))
		start = time.Now()
		failure, err := c.run(&t.probe)
		c.finish(t, failure, err, time.Since(start))
	}
}

// next takes a target from the queue, and says when its check may start. After nil, the caller must end.
func (c *Checker) next(q *queue) (*target, time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if q.due.Len() == 0 || c.ctx.Err() != nil {
		q.serving--
		return nil, time.Time{}
	}
	t := q.due.Front().Value.(*target)
	c.dequeue(t)
	if earliest := time.Now().Add(-burst * pace); q.nextStart.Before(earliest) {
		q.nextStart = earliest
	}
	q.nextStart = q.nextStart.Add(pace)
	return t, q.nextStart
}

// finish records a check, and sets the timer for the next. err is a fault of this host, which says nothing of the backend.
func (c *Checker) finish(t *target, failure Failure, err error, took time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t.watches == 0 || c.ctx.Err() != nil {
		return
	}
	if err != nil {
		c.reportSkipped(t, err)
	} else {
		old := *t.verdict.Load()
		verdict, streak := old.after(failure, t.streak, t.probe.check, time.Now())
		t.verdict.Store(&verdict)
		t.streak = streak
		c.report(t, failure, old, verdict)
	}
	if t.queue = &c.fast; took > slowCheck {
		t.queue = &c.slow
	}
	interval := time.Duration(t.probe.check.Interval)
	t.timer.Reset(interval + rand.N(interval/10)) // so that backends that were added together drift apart
}
