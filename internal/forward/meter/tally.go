package meter

import (
	"iter"
	"sync/atomic"
)

// Traffic is what has been forwarded, and what hasn't.
type Traffic struct {
	Packets [Directions]uint64 // datagrams; TCP has none
	Bytes   [Directions]uint64 // of payload
	Drops   [Reasons]uint64    // datagrams, or TCP connections
}

// Add adds o's counts to t.
func (t *Traffic) Add(o *Traffic) {
	for d := range Directions {
		t.Packets[d] += o.Packets[d]
		t.Bytes[d] += o.Bytes[d]
	}
	for r := range Reasons {
		t.Drops[r] += o.Drops[r]
	}
}

// Subtract undoes Add.
func (t *Traffic) Subtract(o *Traffic) {
	for d := range Directions {
		t.Packets[d] -= o.Packets[d]
		t.Bytes[d] -= o.Bytes[d]
	}
	for r := range Reasons {
		t.Drops[r] -= o.Drops[r]
	}
}

// Dropped goes through the reasons that have a count.
func (t *Traffic) Dropped() iter.Seq2[Reason, uint64] {
	return func(yield func(Reason, uint64) bool) {
		for r, n := range t.Drops {
			if n > 0 && !yield(Reason(r), n) {
				return
			}
		}
	}
}

// Tally is one route's Traffic on one worker. It is atomic so that a scrape can
// read thousands without troubling a worker, and has a cache line to itself so
// that no two workers contend.
type Tally struct {
	packets, bytes [Directions]atomic.Uint64
	drops          atomic.Pointer[[Reasons]atomic.Uint64] // nil until the first, which most routes never have

	// Offloaded is the number of sessions that the kernel had at the last count.
	Offloaded atomic.Int64

	_ [16]byte
}

// Forwarded counts datagrams, or a part of a stream.
func (t *Tally) Forwarded(d Direction, packets, bytes uint64) {
	t.packets[d].Add(packets)
	t.bytes[d].Add(bytes)
}

// Dropped counts drops. It is only for the worker.
func (t *Tally) Dropped(r Reason, n uint64) {
	if t.drops.Load() == nil {
		t.drops.Store(new([Reasons]atomic.Uint64))
	}
	t.drops.Load()[r].Add(n)
}

// AddTo adds the counts to a total.
func (t *Tally) AddTo(total *Traffic) {
	for d := range Directions {
		total.Packets[d] += t.packets[d].Load()
		total.Bytes[d] += t.bytes[d].Load()
	}
	if drops := t.drops.Load(); drops != nil {
		for r := range Reasons {
			total.Drops[r] += drops[r].Load()
		}
	}
}

// Account is where outcomes are entered: with the worker, and with the route if there is one.
type Account struct {
	Counters *Counters
	Tally    *Tally // may be nil
}

// Forwarded counts a datagram, or with no packets a part of a stream.
func (a Account) Forwarded(d Direction, packets, bytes uint64) {
	a.Counters.Packets[d] += packets
	a.Counters.Bytes[d] += bytes
	if a.Tally != nil {
		a.Tally.Forwarded(d, packets, bytes)
	}
}

// Dropped counts datagrams, or connections that are turned away.
func (a Account) Dropped(r Reason, n uint64) {
	a.Counters.Drops[r] += n
	if a.Tally != nil && n > 0 {
		a.Tally.Dropped(r, n)
	}
}
