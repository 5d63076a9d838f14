package encap

import (
	"cmp"
	"slices"
	"time"
)

const (
	// maxReordering is how far a datagram may fall behind its sender's latest, in milliseconds.
	maxReordering = 2000

	// maxRemembered datagrams of one sender take 512 KiB. If it sends more than half
	// of that in the time of maxReordering, its window is shorter.
	maxRemembered = 1 << 15

	// These are in bytes. The limit has room for a thousand edges with 64 workers each.
	defaultLimit, windowSize, entrySize = 32 << 20, 128, 16

	firstCapacity = 8
)

// ReplayFilter accepts each datagram once. It is the sliding window of IPsec and
// WireGuard, but a header has no sequence number, so the window spans a time and
// holds tags. There is one for each sender, and it outlives that sender's sessions.
//
// The zero value is ready, and is for one goroutine.
type ReplayFilter struct {
	// Limit bounds its memory, in bytes, since a tenant may have the key. At the
	// limit it refuses new senders, and shortens the windows of the others.
	Limit int

	windows map[uint32]*window
	size    int
	sweepAt time.Time
}

type window struct {
	seen     []entry // sorted
	oldest   uint32  // the earliest time that is still accepted
	lastSeen time.Time
}

type entry struct {
	time uint32
	tag  uint64
}

func (e entry) compare(o entry) int {
	return cmp.Or(int(int32(e.time-o.time)), cmp.Compare(e.tag, o.tag))
}

// Accept reports whether a header that has been decoded is new, and remembers it.
func (f *ReplayFilter) Accept(h *Header, now time.Time) bool {
	if now.After(f.sweepAt) {
		f.sweep(now)
	}
	w := f.windows[h.Sender]
	if w == nil {
		if !f.reserve(windowSize + firstCapacity*entrySize) {
			return false
		}
		w = &window{oldest: h.Time - maxReordering, seen: make([]entry, 0, firstCapacity)}
		f.windows[h.Sender] = w
	}
	if w.lastSeen = now; len(w.seen) == cap(w.seen) {
		f.makeRoom(w)
	}
	return w.accept(entry{h.Time, h.tag})
}

func (f *ReplayFilter) reserve(bytes int) bool {
	fits := f.size+bytes <= cmp.Or(f.Limit, defaultLimit)
	if fits {
		f.size += bytes
	}
	return fits
}

// sweep forgets the senders whose every header has gone stale, even if their clocks are ahead.
func (f *ReplayFilter) sweep(now time.Time) {
	if f.sweepAt = now.Add(MaxClockSkew); f.windows == nil {
		f.windows = map[uint32]*window{}
	}
	for sender, w := range f.windows {
		if now.Sub(w.lastSeen) > 2*MaxClockSkew+time.Second {
			f.size -= windowSize + cap(w.seen)*entrySize
			delete(f.windows, sender)
		}
	}
}

func (w *window) accept(e entry) bool {
	at, replayed := slices.BinarySearchFunc(w.seen, e, entry.compare)
	if replayed || before(e.time, w.oldest) {
		return false
	}
	w.seen = slices.Insert(w.seen, at, e)
	w.slide(e.time - maxReordering)
	return true
}

func (w *window) slide(to uint32) {
	if before(w.oldest, to) {
		w.oldest = to
	}
}

// makeRoom leaves at least half of a window's slice free, so a steady sender rarely needs it, and then allocates nothing.
func (f *ReplayFilter) makeRoom(w *window) {
	switch w.dropPassed(); {
	case 2*len(w.seen) <= cap(w.seen):
	case cap(w.seen) < maxRemembered && f.reserve(cap(w.seen)*entrySize):
		w.seen = append(make([]entry, 0, 2*cap(w.seen)), w.seen...)
	default:
		w.slide(w.seen[len(w.seen)/2].time + 1)
		w.dropPassed()
	}
}

func (w *window) dropPassed() {
	passed, _ := slices.BinarySearchFunc(w.seen, entry{time: w.oldest}, entry.compare)
	w.seen = slices.Delete(w.seen, 0, passed)
}
