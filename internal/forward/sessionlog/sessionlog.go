// Package sessionlog writes a line of JSON for each session, so that the lines add up to the traffic.
//
// A worker's record has a session's counts since it opened. Record takes away what earlier records have
// had, and queues the rest (record.go). One goroutine encodes the queue (line.go) and writes it (writer.go,
// output.go). Traffic that gets no line of its own, whatever the reason, is added to its route's summary.
package sessionlog

import (
	"context"
	"io"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"gameserver.relay/relay/internal/forward/meter"
)

const (
	// queueSize records take about 5 MB. The writer has as many again in hand.
	queueSize = 16384

	// stallTime is how long a write may take before nobody waits for the writer any more.
	stallTime = time.Second

	// closeTimeout is far more than it takes to write a full queue.
	closeTimeout = 2 * time.Second
)

// Options configure a Log.
type Options struct {
	Path     string    // "-" for Stdout
	Stdout   io.Writer // may block
	Interval time.Duration
	Rate     int  // sessions' lines a second, on average
	Networks bool // players' addresses are cut to their networks
	Log      *slog.Logger
}

// Stats is what has become of the records so far.
type Stats struct {
	Written    uint64 // lines, with the summaries
	Lost       uint64 // sessions' lines that had no room in the queue, or couldn't be written
	Unanswered uint64 // records that are in summaries for this reason
	OverRate   uint64 // likewise
	Err        error  // why nothing is being written now
}

// Log is a meter.SessionLog.
type Log struct {
	options Options
	wake    chan struct{}
	stopped chan struct{} // closed when the writer has ended

	writingSince atomic.Pointer[time.Time] // nil between writes

	mu      sync.Mutex
	queue   []record
	logged  map[any]meter.Volume // what the records of each open session have had, by its ID
	routes  map[routeID]*summary // of this interval
	since   time.Time            // when it began
	limiter limiter
	due     requests
	stats   Stats
	started bool

	// Owned by the writer.
	out *output
}

// requests are what the writer is to do besides writing the queue.
type requests struct{ reopen, summaries, stop bool }

// Open opens the file. Records wait until Start, so a process that fails to take over writes none.
func Open(o Options) (*Log, error) {
	out, err := openOutput(&o)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	return &Log{
		options: o, out: out, wake: make(chan struct{}, 1), stopped: make(chan struct{}),
		queue: make([]record, 0, queueSize), logged: map[any]meter.Volume{}, routes: map[routeID]*summary{},
		since: now, limiter: newLimiter(o.Rate, o.Interval, now),
	}, nil
}

// Start starts the writer, which goes on until Close.
func (l *Log) Start() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.started = true
	go l.write()
}

// Run keeps the intervals until ctx ends. At the end of each, recordSessions must record
// every open session. A signal on reopen has the file opened again.
func (l *Log) Run(ctx context.Context, recordSessions func(context.Context), reopen <-chan os.Signal) {
	for tick := time.Tick(l.options.Interval); ; {
		select {
		case <-ctx.Done():
			return
		case <-reopen:
			l.request(&l.due.reopen)
		case <-tick:
			recordSessions(ctx)
			l.request(&l.due.summaries)
		}
	}
}

func (l *Log) request(what *bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	*what = true
	l.wakeWriter()
}

func (l *Log) wakeWriter() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// AwaitRoom waits until half of the queue is free, unless the writer has stalled or ctx ends.
func (l *Log) AwaitRoom(ctx context.Context) {
	for ; ctx.Err() == nil && !l.stalled(); time.Sleep(time.Millisecond) {
		l.mu.Lock()
		queued := len(l.queue)
		l.mu.Unlock()
		if queued <= queueSize/2 {
			return
		}
	}
}

func (l *Log) stalled() bool {
	since := l.writingSince.Load()
	return since != nil && time.Since(*since) > stallTime
}

// Stats returns the counts so far.
func (l *Log) Stats() Stats {
	l.mu.Lock()
	stats := l.stats
	l.mu.Unlock()
	if l.stalled() {
		stats.Err = errStalled
	}
	return stats
}

// Close writes the queue and the summaries, unless that takes too long. It must follow the last record.
func (l *Log) Close() {
	l.mu.Lock()
	started := l.started
	l.mu.Unlock()
	if !started {
		l.out.close()
		return
	}
	l.request(&l.due.stop)
	err := errStalled
	if !l.stalled() {
		select {
		case <-l.stopped:
			err = l.Stats().Err
		case <-time.After(closeTimeout):
		}
	}
	if err != nil {
		l.options.Log.Error("the session log lacks its last lines", "error", err)
	}
}
