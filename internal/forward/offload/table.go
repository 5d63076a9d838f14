package offload

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/meter"
)

const (
	// slotsPerSession leave half of a full table empty.
	slotsPerSession = 2 * int(meter.Directions)

	// maxProbes is MAX_PROBES of bpf/table.h: how far from its home slot an entry can
	// be. At half load, fewer than one entry in 100,000 would need more.
	maxProbes = 64
)

var errNoFreeSlot = errors.New("a part of the table is crowded")

// table is a hash table with linear probing, in memory that the program shares.
// A packet finds all that it needs with one cache miss, where a BPF hash map
// would cost three in a row. Entries never move.
type table struct {
	seed    uint64
	memory  []byte
	entries []entry
	room    int // for more sessions
}

func newTable(p *program, sessions int) (*table, error) {
	n := int(p.FlowTable.MaxEntries())
	memory, err := unix.Mmap(p.FlowTable.FD(), 0, n*int(unsafe.Sizeof(entry{})), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("map the session table: %w", err)
	}
	return &table{seed: p.seed, memory: memory, entries: unsafe.Slice((*entry)(unsafe.Pointer(&memory[0])), n), room: sessions}, nil
}

func (t *table) close() { _ = unix.Munmap(t.memory) }

// homeSlot is home_slot of bpf/table.h.
func (t *table) homeSlot(match *tuple) int {
	hash, bytes := t.seed, unsafe.Slice((*byte)(unsafe.Pointer(match)), unsafe.Sizeof(*match))
	for ; len(bytes) > 0; bytes = bytes[8:] {
		hash = (hash ^ binary.NativeEndian.Uint64(bytes)) * 0x9e3779b97f4a7c15
		hash ^= hash >> 32
	}
	return int(hash >> 32 * uint64(len(t.entries)-maxProbes) >> 32)
}

// insert adds a session, paused in both directions. There must be room.
func (t *table) insert(match, rewrite [meter.Directions]tuple) (*entryPair, error) {
	var pair entryPair
	var index [meter.Directions]int
	for d := range meter.Directions {
		if index[d] = t.allocate(&match[d]); index[d] < 0 {
			for _, e := range pair[:d] {
				t.free(e)
			}
			return nil, errNoFreeSlot
		}
		pair[d] = &t.entries[index[d]]
	}
	for d, e := range pair {
		// This store is a fence too: late datagrams of the slot's previous session
		// stop matching before Rewrite changes.
		atomic.StoreUint64(&e.LastSeen, 0)
		e.Rewrite, e.Reverse, e.Flags = rewrite[d], uint32(index[1-d]), uint8(d)
		e.Arrivals = entry{}.Arrivals
		atomic.StoreUint64(&e.Packets, 0)
		atomic.StoreUint64(&e.Bytes, 0)
	}
	t.room--
	return &pair, nil
}

func (t *table) delete(pair *entryPair) {
	for _, e := range pair {
		t.free(e)
	}
	t.room++
}

// allocate takes the first free slot from match's home slot, and returns its index or -1.
func (t *table) allocate(match *tuple) int {
	home := t.homeSlot(match)
	for i := home; i < home+maxProbes; i++ {
		if e := &t.entries[i]; e.Match == (tuple{}) {
			for skipped := home; skipped < i; skipped++ {
				t.entries[skipped].Overflows++
			}
			e.pause()
			e.Match = *match
			return i
		}
	}
	return -1
}

func (t *table) free(e *entry) {
	atomic.StoreUint32(&e.InIfindex, 0)
	for i := t.homeSlot(&e.Match); &t.entries[i] != e; i++ {
		t.entries[i].Overflows--
	}
	e.Match = tuple{}
}
