package ban

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"gameserver.relay/relay/internal/route"
)

const (
	// saveTimeout is how long an operator waits for a disk that doesn't answer.
	saveTimeout = 5 * time.Second

	retryInterval = time.Second
)

var errDiskHangs = errors.New("the state folder's disk doesn't answer")

// saver writes the latest list, one write at a time.
type saver struct {
	write   func(route.Bans) error // may be nil
	current func() route.Bans
	log     *slog.Logger
	due     chan struct{} // signalled for each change

	turn    chan struct{} // full during a write, which owns written
	written *route.Bans   // nil until a write has succeeded, and after one has failed
}

// run saves each change until ctx ends, and keeps trying after a failure.
func (s *saver) run(ctx context.Context) {
	var retry <-chan time.Time
	for s.write != nil {
		select {
		case <-ctx.Done():
			return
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

// save returns nil once the disk has the list as it is now. It writes on
// another goroutine, since a write to a hung disk can't be cancelled.
func (s *saver) save() error {
	expired, done := time.After(saveTimeout), make(chan error, 1)
	select {
	case s.turn <- struct{}{}:
	case <-expired:
		return errDiskHangs
	}
	go func() {
		done <- s.writeIfChanged()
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
	if s.written != nil && s.written.Equal(bans) {
		return nil
	}
	s.written = nil
	err := s.write(bans)
	if err == nil {
		s.written = &bans
	}
	return err
}
