package state

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"gameserver.relay/relay/internal/route"
)

// Bans have a file of their own. They outlast the sessions and the routes' source,
// and a release that doesn't know them leaves the file alone.
const bansFileName = "bans"

var errNotOurs = errors.New("the state folder can't be opened, or is another relay's")

func (d *directory) bansFile() string { return filepath.Join(d.path, bansFileName) }

// LoadBans returns the bans that an earlier process saved. It logs why it can't.
func (s *Store) LoadBans() route.Bans {
	var (
		bans route.Bans
		err  error
		done = make(chan struct{})
	)
	go func() {
		defer close(done)
		if s.dir.isLocked() { // otherwise Open has said why not
			bans, err = readBans(s.dir.bansFile())
		}
	}()
	log := s.options.Log.With("file", s.dir.bansFile())
	if !s.wasLoaded() || !closedWithin(loadTimeout, done) {
		log.Warn("saved bans are ignored", "reason", "the disk doesn't answer")
		return nil
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		log.Warn("saved bans are ignored", "reason", err)
	}
	return bans
}

// wasLoaded is false if Open has given up on the disk.
func (s *Store) wasLoaded() bool {
	select {
	case <-s.loaded:
		return true
	default:
		return false
	}
}

func readBans(path string) (route.Bans, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, route.MaxBansSize+1))
	if err != nil {
		return nil, err
	}
	return route.ParseBans(string(text))
}

// SaveBans replaces the saved bans. It syncs, since a ban must outlive its host's next boot.
// Only one call may be under way.
func (s *Store) SaveBans(bans route.Bans) error {
	lock, path := s.HeldLock(), s.dir.bansFile()
	if lock == nil {
		return errNotOurs
	}
	var err error
	if len(bans) > 0 {
		err = replaceFile(path, bans.Text())
	} else if err = os.Remove(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = lock.Sync() // the lock is the folder itself
	}
	if err != nil {
		return fmt.Errorf("save the bans: %w", err)
	}
	return nil
}

func replaceFile(path, text string) error {
	temp := path + ".new"
	_ = os.Remove(temp) // with O_EXCL, this ensures that no symbolic link is followed
	file, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err = cmp.Or(err, file.Sync(), file.Close()); err != nil {
		_ = os.Remove(temp)
		return err
	}
	return os.Rename(temp, path)
}
