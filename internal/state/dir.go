package state

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
)

const fileName = "state.jsonl"

// directory is the state directory. A lock on it keeps a second relay out.
type directory struct {
	path   string
	locked atomic.Pointer[os.File] // nil while the lock isn't held
	taken  chan struct{}           // signalled when the lock is newly taken
}

func (d *directory) file() string { return filepath.Join(d.path, fileName) }

func (d *directory) tempFile() string { return d.file() + ".new" }

// isLocked reports whether the path still leads to the directory that was locked.
func (d *directory) isLocked() bool {
	locked, err := d.locked.Load().Stat()
	if err != nil {
		return false
	}
	found, err := os.Stat(d.path)
	return err == nil && os.SameFile(locked, found)
}

// lock creates the directory if it is missing.
func (d *directory) lock() error {
	if d.isLocked() {
		return nil
	}
	d.unlock()
	dir, err := Lock(d.path)
	if d.locked.Store(dir); err == nil {
		select {
		case d.taken <- struct{}{}:
		default:
		}
	}
	return err
}

func (d *directory) unlock() { _ = d.locked.Swap(nil).Close() }

// removeFile reports whether no file of this relay is left.
func (d *directory) removeFile() bool {
	if !d.isLocked() {
		return true // any file there is another relay's
	}
	_ = os.Remove(d.file())
	_, err := os.Lstat(d.file())
	return errors.Is(err, fs.ErrNotExist)
}
