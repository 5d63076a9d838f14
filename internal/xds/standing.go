package xds

import (
	"fmt"
	"strings"
	"syscall"
	"time"

	"gameserver.relay/relay/internal/route"
)

// Err is nil once an edge holds the route, and every other edge either holds it
// too or has had its time. Until then it is route.ErrPending, or, if no edge
// holds the route and one has refused it, that edge's reason.
func (t *Table) Err(key route.Key) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	err := t.err(key, time.Now())
	if _, exists := t.entries[key]; exists && err != nil {
		t.awaited[key] = err.Error()
	}
	return err
}

func (t *Table) err(key route.Key, now time.Time) error {
	entry, exists := t.entries[key]
	// Edges that are still looking for a new leader are waited for too.
	waiting := now.Sub(t.offered) < min(lastBackoff, t.options.AckTimeout)
	var (
		held    bool
		refusal error
	)
	for e := range t.edges {
		s := e.standing(entry)
		if s.since.IsZero() {
			held = true
			continue
		}
		waiting = waiting || now.Sub(s.since) < t.options.AckTimeout
		if s.refusal != nil && (refusal == nil || s.refusal.Error() < refusal.Error()) { // the same one each time
			refusal = s.refusal
		}
	}
	switch {
	case exists && held && !waiting:
		return nil
	case exists && !held && refusal != nil:
		return refusal
	}
	return route.ErrPending
}

// review tells of each awaited route whose Err has changed.
func (t *Table) review() {
	now := time.Now()
	for key, last := range t.awaited {
		if err := t.err(key, now); err == nil || err.Error() != last {
			delete(t.awaited, key)
			t.changed(key)
		}
	}
}

// standing is how an edge stands with a route.
type standing struct {
	since   time.Time // when it began to owe an acknowledgement; zero if it owes none
	refusal error
}

func (e *edge) standing(route entry) (s standing) {
	note := func(since time.Time, r *refusal) {
		if !since.IsZero() && (s.since.IsZero() || since.Before(s.since)) {
			s.since = since
		}
		if r != nil {
			s.refusal = refusalError{e.node, r.reason}
		}
	}
	note(e.clusters.lacks(route.cluster))
	note(e.listeners.lacks(route.listener))
	return s
}

type refusalError struct{ node, reason string }

func (r refusalError) Error() string { return fmt.Sprintf("edge %q refuses it: %s", r.node, r.reason) }

// Is recovers the one cause that a controller can do something about.
func (r refusalError) Is(target error) bool {
	return target == syscall.EADDRINUSE && strings.Contains(strings.ToLower(r.reason), target.Error())
}
