package watch

import (
	"os"
	"slices"
	"time"
)

const (
	// FilesPollInterval is how often to call Files.Poll. Each call costs one stat for each file.
	FilesPollInterval = 500 * time.Millisecond

	// RetryInterval is how often bad files are read again, though they look the same. Their owner
	// may have changed, or their first day come. It is also how long a fault should last to be
	// reported, since a certificate and a key that are replaced in turn don't match for a moment.
	RetryInterval = MaxWriterPause
)

// Files decides when to read some small files that belong together, and when to report that they are bad.
// Only one goroutine at a time may use it.
type Files struct {
	paths  []string
	infos  []os.FileInfo // at the last stat; nil where there was no file
	unread bool          // that version has yet to be read
	readAt time.Time

	failingSince time.Time // zero if the last read has succeeded
	reported     string    // the last fault that was reported since then
}

// Follow must come before the first read, so that no change after it is missed.
func Follow(now time.Time, paths ...string) *Files {
	f := &Files{paths: slices.Compact(paths), infos: make([]os.FileInfo, len(paths))}
	f.Reading(now)
	return f
}

// stat reports whether a file has changed since the last call. It follows symlinks afresh each time.
func (f *Files) stat() (changed bool) {
	for i, path := range f.paths {
		info, _ := os.Stat(path)
		f.infos[i], changed = info, changed || !SameVersion(f.infos[i], info)
	}
	f.unread = f.unread || changed
	return changed
}

// Unread reports whether the files have changed since they were last read at a poll.
func (f *Files) Unread() bool { return f.stat() || f.unread }

// Poll reports whether to read the files, and expects that to follow. Those that have just changed are left for the
// next poll, since a file that is being written can look complete. retry asks for reads as if the last had failed.
func (f *Files) Poll(now time.Time, retry bool) bool {
	retry = retry || !f.failingSince.IsZero()
	if f.stat() || !f.unread && (!retry || now.Sub(f.readAt) < RetryInterval) {
		return false
	}
	f.unread, f.readAt = false, now
	return true
}

// Reading comes before a read that Poll hasn't asked for.
func (f *Files) Reading(now time.Time) {
	f.stat()
	f.unread, f.readAt = false, now
}

// Failed notes a read that has failed. It returns true once for each fault, when reads have failed for as long as patience.
func (f *Files) Failed(fault string, now time.Time, patience time.Duration) (report bool) {
	if f.failingSince.IsZero() {
		f.failingSince = now
	}
	if report = fault != f.reported && now.Sub(f.failingSince) >= patience; report {
		f.reported = fault
	}
	return report
}

// Succeeded notes a good read, and returns whether it ends a fault that has been reported.
func (f *Files) Succeeded() (recovered bool) {
	recovered = f.reported != ""
	f.failingSince, f.reported = time.Time{}, ""
	return recovered
}
