package admit

import (
	"hash/maphash"
	"net/netip"
	"time"
)

const (
	// knockSlots keep two thirds of the knocks for a second, at 100,000 a second.
	knockSlots = 1 << 18

	// knockEpoch is the longest that a knock is remembered.
	knockEpoch = 4 * time.Second
)

// Knocks remembers whom one worker has lately turned away. A real client tries
// again from the same address, and a flood from random sources doesn't. Its size
// is fixed: each knock overwrites another.
type Knocks struct {
	seed  maphash.Seed
	marks *[knockSlots]uint16 // nil until the first
}

// again records a knock, and reports whether it isn't the player's first.
func (k *Knocks) again(player netip.AddrPort, now time.Duration) bool {
	if k.marks == nil {
		k.seed, k.marks = maphash.MakeSeed(), new([knockSlots]uint16)
	}
	type knock struct {
		addr        [16]byte
		port, epoch uint32
	}
	hash := maphash.Comparable(k.seed, knock{player.Addr().As16(), uint32(player.Port()), uint32(now / knockEpoch)})
	slot, mark := &k.marks[hash%knockSlots], uint16(hash>>48)|1
	again := *slot == mark
	*slot = mark
	return again
}
