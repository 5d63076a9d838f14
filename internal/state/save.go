package state

import (
	"context"
	"maps"
	"os"
	"slices"
	"time"

	"gameserver.relay/relay/internal/route"
)

const (
	// gather is how long news of sessions collects before it is written. A session
	// younger than this can be lost.
	gather = 5 * time.Millisecond

	heartbeat = time.Second

	// retryInterval is long, since each try goes through every session.
	retryInterval = 5 * time.Second

	// A file is written afresh when it has doubled, and grown by minGrowth.
	minGrowth = 1 << 20
)

// Edge is what a Store saves.
type Edge struct {
	Sessions func(each func([]route.Session))
	Current  func() bool // whether the routes are following their source
}

// Run keeps the file up to date until ctx ends, and leaves it for the next process.
func (s *Store) Run(ctx context.Context, e Edge) {
	defer s.close()
	var retryAt time.Time
	for beat := time.Tick(heartbeat); ; {
		s.mu.Lock()
		if e.Current() {
			s.current = time.Now()
		}
		sessions, overrun := s.take()
		s.write(encodeSessions(sessions))
		if s.writer == nil && time.Now().After(retryAt) || s.writer != nil && (overrun || s.writer.Length > s.rewriteAt) {
			s.rewrite(e)
			retryAt = time.Now().Add(retryInterval)
		}
		s.mu.Unlock()
		if ctx.Err() != nil {
			return
		}
		select {
		case <-s.bell:
			time.Sleep(gather)
		case <-beat:
		case <-ctx.Done():
		}
	}
}

func (s *Store) write(e entry) {
	if w := s.writer; w != nil {
		w.append(e)
		w.commit(s.current)
		s.note(w.err)
	}
}

// rewrite replaces the file with one that has no history. What is queued
// meanwhile may repeat what it has, which does no harm.
func (s *Store) rewrite(e Edge) {
	if err := s.lock(); err != nil {
		s.note(err)
		return
	}
	s.stopWriting()
	w := create(s.path+".new", s.source)
	s.writer = w
	w.append(encodeChange(route.Change{Set: slices.Collect(maps.Values(s.routes))}))
	if w.err == nil {
		e.Sessions(func(sessions []route.Session) { w.append(encodeSessions(sessions)) })
	}
	if w.commit(s.current); w.err == nil {
		w.err = os.Rename(s.path+".new", s.path)
	}
	s.rewriteAt = 2*w.Length + minGrowth
	s.note(w.err)
}

// note takes the outcome of a write. A file that has missed a change could send
// players to the wrong server, so it is removed, which a full disk allows.
func (s *Store) note(err error) {
	if s.saving.Store(err == nil); err == nil {
		if s.lastError != "" {
			s.options.Log.Info("state is being saved again", "file", s.path)
			s.lastError = ""
		}
		return
	}
	s.discard()
	if err.Error() != s.lastError {
		s.lastError = err.Error()
		s.options.Log.Error("can't save state, and will keep trying: a restart would now lose the sessions", "dir", s.options.Dir, "error", err)
	}
}

func (s *Store) discard() {
	if s.stopWriting(); s.dir != nil { // or else the files are another relay's
		_, _ = os.Remove(s.path), os.Remove(s.path+".new")
	}
}

func (s *Store) stopWriting() {
	if s.writer != nil {
		s.writer.close()
		s.writer = nil
	}
}

func (s *Store) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopWriting()
	_ = s.dir.Close()
	s.dir = nil
}
