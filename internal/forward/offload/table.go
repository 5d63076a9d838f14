package offload

import (
	"fmt"
	"sync/atomic"
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/meter"
)

// table keeps sessions in the program's maps, each in a numbered slot.
type table struct {
	indexes *ebpf.Map
	memory  []byte
	slots   []pair

	used atomic.Uint32 // slots from here on have never held a session
	free []uint32
}

func newTable(p *program, sessions int) (*table, error) {
	memory, err := unix.Mmap(p.Ways.FD(), 0, sessions*int(unsafe.Sizeof(pair{})), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("map the session table: %w", err)
	}
	return &table{indexes: p.Indexes, memory: memory, slots: unsafe.Slice((*pair)(unsafe.Pointer(&memory[0])), sessions)}, nil
}

func (t *table) close() {
	t.used.Store(0)
	_ = unix.Munmap(t.memory)
}

func (t *table) full() bool { return len(t.free) == 0 && int(t.used.Load()) == len(t.slots) }

// insert gives a session a slot, with both ways shut. The table must not be full.
func (t *table) insert(match, rewrite [meter.Directions]tuple) (slot uint32, err error) {
	if last := len(t.free) - 1; last >= 0 {
		slot, t.free = t.free[last], t.free[:last]
	} else {
		slot = t.used.Add(1) - 1
	}
	for d := range meter.Directions {
		w := &t.slots[slot][d]
		w.ticket.Store(shut)
		w.match = match[d] // first, so that the last session's stragglers stop matching
		w.in.Store(0)
		w.heard.Store(0)
		w.rewrite = rewrite[d]
	}
	for d := range meter.Directions {
		index := slot*uint32(meter.Directions) + uint32(d)
		if err := t.indexes.Update(unsafe.Pointer(&match[d]), index, ebpf.UpdateNoExist); err != nil {
			t.release(slot, d)
			return 0, fmt.Errorf("index a session: %w", err)
		}
	}
	return slot, nil
}

func (t *table) delete(slot uint32) { t.release(slot, meter.Directions) }

// release frees a slot, of which so many ways are indexed.
func (t *table) release(slot uint32, indexed meter.Direction) {
	for d := range indexed {
		_ = t.indexes.Delete(unsafe.Pointer(&t.slots[slot][d].match)) // fails only if it isn't there
	}
	t.free = append(t.free, slot)
}

// forwarding counts the sessions that the kernel has. Any goroutine may call it.
func (t *table) forwarding() (n int) {
	for slot := range t.used.Load() {
		if t.slots[slot].forwarding() {
			n++
		}
	}
	return n
}
