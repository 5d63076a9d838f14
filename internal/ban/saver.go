package ban

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"gameserver.relay/relay/internal/route"
)

const (
	// saveTimeout is how long an operator waits for a disk that doesn't answer.
	saveTimeout = 5 * time.Second

	retryInterval = time.Second
)

var errDiskHangs = errors.New("the state folder's disk doesn't answer")

// Disk is where an edge keeps its bans. Only one call to it is under way at a time.
type Disk interface {
	LoadBans() (route.Bans, error)
	SaveBans(route.Bans) error

	// Locked is signalled when the disk has become this edge's, for the first time or again.
	Locked() <-chan struct{}
}

// saver writes the latest list, one write at a time. It never replaces a list that it has yet to read.
type saver struct {
	disk    Disk // may be nil
	current func() route.Bans
	merge   func(saved route.Bans) error
	log     *slog.Logger
	due     chan struct{} // signalled for each change

	loaded   atomic.Bool // the saved list has been merged, or one from elsewhere has superseded it
	relocked atomic.Bool // the disk may no longer have what was written

	turn    chan struct{} // full during a call to the disk, which owns written
	written *route.Bans   // nil until a write has succeeded, and after one has failed
}

// run saves each change until ctx ends, and keeps trying after a failure.
func (s *saver) run(ctx context.Context) {
	var retry <-chan time.Time
	if !s.loaded.Load() {
		signal(s.due)
	}
	for s.disk != nil {
		select {
		case <-ctx.Done():
			return
		case <-s.disk.Locked():
			s.relocked.Store(true)
		case <-s.due:
		case <-retry:
		}
		err := s.save()
		if err != nil && retry == nil && ctx.Err() == nil {
			s.log.Warn("the bans can't be saved, and the edge will keep trying", "error", err)
		}
		if retry = nil; err != nil {
			retry = time.After(retryInterval)
		}
	}
}

// load returns nil once the list lacks none of the saved bans.
func (s *saver) load() error {
	if s.disk == nil || s.loaded.Load() {
		return nil
	}
	return s.inTurn(func() error {
		if s.loaded.Load() {
			return nil
		}
		saved, err := s.disk.LoadBans()
		if err != nil {
			return fmt.Errorf("the saved bans can't be read: %w", err)
		}
		return s.merge(saved)
	})
}

// save returns nil once the disk has the list as it is now.
func (s *saver) save() error {
	if err := s.load(); err != nil {
		return err
	}
	return s.inTurn(s.writeIfChanged)
}

// inTurn uses the disk on another goroutine, since a call to a hung disk can't be cancelled.
func (s *saver) inTurn(use func() error) error {
	expired, done := time.After(saveTimeout), make(chan error, 1)
	select {
	case s.turn <- struct{}{}:
	case <-expired:
		return errDiskHangs
	}
	go func() {
		done <- use()
		<-s.turn
	}()
	select {
	case err := <-done:
		return err
	case <-expired:
		return errDiskHangs
	}
}

func (s *saver) writeIfChanged() error {
	bans := s.current()
	if !s.relocked.Swap(false) && s.written != nil && s.written.Equal(bans) {
		return nil
	}
	s.written = nil
	err := s.disk.SaveBans(bans)
	if err == nil {
		s.written = &bans
	}
	return err
}
