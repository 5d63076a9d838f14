// Package state keeps an edge's routes and UDP sessions in a folder, for the
// next process to take up. Nothing that goes wrong here stops an edge: it is
// logged, and the edge does without.
package state

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"gameserver.relay/relay/internal/route"
)

const fileName = "state.jsonl"

// Options configure a Store.
type Options struct {
	Dir    string
	Source string // where the routes come from; a file that says otherwise is foreign

	MaxAge      time.Duration // of the routes
	IdleTimeout time.Duration // the sessions have all ended once the file is this old

	Log *slog.Logger
}

// Store is one edge's folder. It is a route.Journal.
type Store struct {
	queue
	options Options
	source  string
	path    string
	saving  atomic.Bool

	mu        sync.Mutex
	dir       *os.File // locked; nil until it can be
	writer    *writer  // nil while nothing is being saved
	rewriteAt int64    // the writer's length
	lastError string

	routes    route.Table
	inherited map[route.Key]bool // routes from the file, that their source has yet to confirm
	current   time.Time
}

// Open reads what an earlier process left, and returns the sessions to resume.
func Open(o Options) (*Store, []route.Session) {
	source := sha256.Sum256([]byte(o.Source))
	s := &Store{
		queue: queue{bell: make(chan struct{}, 1)}, options: o, routes: route.Table{},
		source: fmt.Sprintf("%x", source[:8]), path: filepath.Join(o.Dir, fileName),
	}
	c, err := s.load()
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			o.Log.Warn("saved state is ignored", "file", s.path, "reason", err)
		}
		return s, nil
	}
	// A clock that has gone back leaves an age unknown.
	if age := time.Since(c.Current); age.Abs() <= o.MaxAge {
		s.routes, s.current = c.routes, c.Current
	} else if len(c.routes) > 0 {
		o.Log.Warn("saved routes are stale, and ignored", "file", s.path, "age", age.Round(time.Second), "limit", o.MaxAge)
	}
	if age := time.Since(c.Saved); age.Abs() > o.IdleTimeout && len(c.sessions) > 0 {
		o.Log.Warn("saved sessions are stale, and ignored", "file", s.path, "age", age.Round(time.Second), "limit", o.IdleTimeout)
		return s, nil
	}
	return s, slices.Collect(maps.Values(c.sessions))
}

func (s *Store) load() (*contents, error) {
	if err := s.lock(); err != nil {
		return nil, err
	}
	c, err := readFile(s.path)
	if err == nil && c.Source != s.source {
		return nil, errors.New("it is from a relay that gets its routes elsewhere")
	}
	return c, err
}

func (s *Store) lock() error {
	if s.dir != nil {
		return nil
	}
	if err := os.MkdirAll(s.options.Dir, 0o700); err != nil {
		return err
	}
	dir, err := os.Open(s.options.Dir)
	if err != nil {
		return err
	}
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = dir.Close()
		return fmt.Errorf("can't lock the folder, so another relay may be using it: %w", err)
	}
	s.dir = dir
	return nil
}

// Saving reports whether the file is up to date.
func (s *Store) Saving() bool { return s.saving.Load() }
