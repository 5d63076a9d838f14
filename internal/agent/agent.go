// Package agent keeps a list of Pods served, each from outside its network namespace.
//
// Whoever has a Pod's port serves it, and owns what is in its kernel. An agent that finds another
// there stands by, and keeps asking for the port. The other gives it up once it has been told to
// stop. So an upgrade starts the new agent first, and an agent that nobody asks is being uninstalled.
package agent

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"gameserver.relay/relay/internal/forward"
	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/wire/encap"
)

// pollInterval is how often a Pod that waits for something is looked at. One that is served needs nothing.
const pollInterval = 100 * time.Millisecond

// Pod is a network namespace with a game in it.
type Pod struct {
	ID, Name string
	Tenant   string // picks its key, as a route's does

	// Open returns the namespace. It is called after each Set, and on each retry. If it
	// gives another namespace, the Pod moves there. If it fails, a Pod that is served stays so.
	Open func() (*os.File, error)
}

// Options configure an Agent.
type Options struct {
	Forwarder   *forward.Forwarder
	Port        uint16
	Keys        []encap.Key // the edges'
	Translate   bool
	MaxSessions route.Limit // in userspace, for each Pod and protocol

	// DrainTimeout is how long a Pod that has left the list is served for the sessions that it still has.
	DrainTimeout time.Duration

	Log *slog.Logger
}

// Agent is safe for concurrent use.
type Agent struct {
	options  Options
	wake     chan struct{}
	changed  chan struct{}
	stopping atomic.Bool
	closed   chan struct{}
	statuses atomic.Pointer[[]tracked] // so that a reading never waits for a slow Pod

	mu   sync.Mutex
	pods map[string]*pod
}

// New returns an Agent with no Pods, which must be closed.
func New(o Options) *Agent {
	a := &Agent{options: o, wake: make(chan struct{}, 1), changed: make(chan struct{}, 1), closed: make(chan struct{}), pods: map[string]*pod{}}
	a.statuses.Store(new([]tracked))
	go a.run()
	return a
}

// Set replaces the list of Pods, and returns when each has been tried.
func (a *Agent) Set(pods []Pod) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.pods == nil {
		return
	}
	unlisted := maps.Clone(a.pods)
	for _, listed := range pods {
		if a.pods[listed.ID] == nil {
			a.pods[listed.ID] = &pod{agent: a}
		}
		a.pods[listed.ID].list(listed)
		delete(unlisted, listed.ID)
	}
	for _, p := range unlisted {
		p.unlist()
	}
	a.reconcile()
	signal(a.wake)
}

// Changed receives a value when the result of Pods may have changed.
func (a *Agent) Changed() <-chan struct{} { return a.changed }

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (a *Agent) run() {
	for {
		var poll <-chan time.Time
		a.mu.Lock()
		if a.reconcile() {
			poll = time.After(pollInterval)
		}
		a.mu.Unlock()
		select {
		case <-a.wake:
		case <-poll:
		case <-a.closed:
			return
		}
	}
}

// reconcile moves each Pod on if it can, and reports whether any is waiting for something.
func (a *Agent) reconcile() (waiting bool) {
	var statuses []tracked
	for id, p := range a.pods {
		if !p.reconcile() {
			delete(a.pods, id)
			continue
		}
		statuses = append(statuses, p.track())
		waiting = waiting || p.state != Serving
	}
	slices.SortFunc(statuses, func(x, y tracked) int { return cmp.Or(cmp.Compare(x.Name, y.Name), cmp.Compare(x.ID, y.ID)) })
	if before := a.statuses.Swap(&statuses); !slices.EqualFunc(*before, statuses, tracked.equal) {
		signal(a.changed)
	}
	return waiting
}

// Drain lets successors have the Pods. It returns when no session is left and the delay has
// passed, when ctx ends, or as soon as successors have all the Pods and no connection is left.
func (a *Agent) Drain(ctx context.Context, delay time.Duration) {
	a.stopping.Store(true)
	signal(a.wake)
	for start := time.Now(); ; {
		pods := a.Pods()
		if !slices.ContainsFunc(pods, func(s Status) bool { return s.Sessions > 0 || s.State == Serving && time.Since(start) < delay }) {
			return
		}
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			a.options.Log.Warn("the drain timeout has passed")
			return
		}
	}
}

// Close removes all that the Agent has put in its Pods. With keepConnections it leaves the translations of a Pod
// that has TCP connections in the kernel, for the next agent. A UDP session recovers from their loss by itself.
func (a *Agent) Close(keepConnections bool) {
	close(a.closed)
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, p := range a.pods {
		p.close(keepConnections)
	}
	a.pods = nil
}
