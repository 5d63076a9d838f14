package config

import (
	"os"
	"time"
)

// pollInterval is how often the file is looked at. Polling the path follows
// whatever it leads to now, so it needs no special case for a ConfigMap's
// symlink swap, an editor's rename or a network file system.
const pollInterval = 200 * time.Millisecond

// watcher notices that a file has changed and then stayed the same for one
// poll. The wait keeps a file from being read while it is half written.
type watcher struct {
	path       string
	read, seen os.FileInfo // nil for a file that wasn't there
}

// reading notes that the file is about to be read.
func (w *watcher) reading() {
	w.read, _ = os.Stat(w.path)
	w.seen = w.read
}

func (w *watcher) poll() (changed bool) {
	before := w.seen
	w.seen, _ = os.Stat(w.path)
	return same(before, w.seen) && !same(w.read, w.seen)
}

func same(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.Mode() == b.Mode() && a.ModTime().Equal(b.ModTime())
}
