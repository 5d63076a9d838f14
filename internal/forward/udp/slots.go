package udp

import (
	"math/bits"
	"math/rand/v2"
	"time"
)

const (
	// spread is the number of slots that sessions are scattered over before any
	// backend needs more. A noisy server with ten players then shares a receive
	// queue with a sixth of the other sessions. Spreading wider costs CPU, in
	// cache misses and smaller batches.
	spread = 64

	// wakeLimit bounds the work of one call to wake.
	wakeLimit = 256
)

// slots decides which upstream socket carries a session. Sockets are numbered
// slots, and a backend can use each slot once. So the number of sockets follows
// the busiest backend, and not the number of players.
type slots struct {
	open     bitset // the slots that have a socket now
	backends map[endpoint]*tenancy
	resting  []rest // oldest first
}

// tenancy is what one backend has of the slots.
type tenancy struct {
	taken bitset // in use, or resting
	count int
	next  int // goes round the spread, so a slot comes up again as late as possible
}

type rest struct {
	backend endpoint
	slot    int
	until   time.Duration
}

// choose returns the best slot for backend's next session.
func (s *slots) choose(backend endpoint) int {
	t := s.backends[backend]
	if t == nil {
		return rand.N(spread)
	}
	if slot := t.taken.firstClear(t.next); slot < spread {
		return slot
	}
	return t.taken.firstClear(0)
}

// chooseOpen returns a slot for backend that needs no new socket, or -1.
func (s *slots) chooseOpen(backend endpoint) int {
	var taken bitset
	if t := s.backends[backend]; t != nil {
		taken = t.taken
	}
	for i, word := range s.open {
		if free := word &^ taken.word(i); free != 0 {
			return i*64 + bits.TrailingZeros64(free)
		}
	}
	return -1
}

func (s *slots) take(backend endpoint, slot int) {
	t := s.backends[backend]
	if t == nil {
		if s.backends == nil {
			s.backends = map[endpoint]*tenancy{}
		}
		t = &tenancy{}
		s.backends[backend] = t
	}
	t.taken.set(slot)
	t.count++
	t.next = (slot + 1) % spread
}

// rest keeps a slot from backend until the given time, which never goes back
// from one call to the next.
func (s *slots) rest(backend endpoint, slot int, until time.Duration) {
	s.resting = append(s.resting, rest{backend, slot, until})
}

// wake frees slots that have rested, and says when to call it again, if at all.
func (s *slots) wake(now time.Duration) (next time.Duration, again bool) {
	for n := 0; len(s.resting) > 0; n++ {
		r := s.resting[0]
		if r.until > now || n == wakeLimit {
			return r.until, true
		}
		s.resting = s.resting[1:]
		t := s.backends[r.backend]
		t.taken.clear(r.slot)
		if t.count--; t.count == 0 {
			delete(s.backends, r.backend)
		}
	}
	s.resting = nil
	return 0, false
}
