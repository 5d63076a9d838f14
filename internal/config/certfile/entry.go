package certfile

import (
	"os"
	"time"

	"gameserver.relay/relay/internal/config/watch"
)

// retryInterval is how often files that gave no pair are read again, though they look the same. Their
// owner may have changed, or their first day come. It is also how long a fault must last to be
// reported, since a certificate and a key that are replaced in turn don't match for a moment.
const retryInterval = watch.MaxWriterPause

// entry decides when to read one pair's files.
type entry struct {
	Files
	cert, key os.FileInfo // at the last stat; nil if there was no file
	unread    bool        // that version has yet to be read
	readAt    time.Time

	failingSince time.Time // zero if the last read gave a pair
	reported     string    // the last line that was logged about that failure
}

// newEntry must come before the first read, so that no change after it is missed.
func newEntry(f Files, now time.Time) *entry {
	e := &entry{Files: f}
	e.stat()
	e.unread, e.readAt = false, now
	return e
}

// stat reports whether either file has changed since the last call. It follows symlinks afresh each time.
func (e *entry) stat() (changed bool) {
	cert, _ := os.Stat(e.Cert)
	key := cert
	if e.Key != e.Cert {
		key, _ = os.Stat(e.Key)
	}
	changed = !watch.SameVersion(e.cert, cert) || !watch.SameVersion(e.key, key)
	e.cert, e.key, e.unread = cert, key, e.unread || changed
	return changed
}

// poll reports whether to read the files, and expects that to follow. Those that have just changed are left
// for the next poll, since a chain that is being written can look complete. faulty says that there is a fault to follow up.
func (e *entry) poll(now time.Time, faulty bool) bool {
	if e.stat() || !e.unread && (!faulty || now.Sub(e.readAt) < retryInterval) {
		return false
	}
	e.unread, e.readAt = false, now
	return true
}
