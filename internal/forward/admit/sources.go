package admit

import (
	"cmp"
	"encoding/binary"
	"net/netip"
	"sync"
)

// Sources caps the sessions of each IPv4 address and IPv6 prefix. Strangers don't
// count, or forging an address would lock out everyone behind it.
type Sources struct {
	Max    int // 0 for no cap
	Prefix int // of an IPv6 source, up to 64, which is also the default

	// The lock is taken as a session opens or ends, and at no other time.
	mu     sync.Mutex
	counts map[Source]int32
}

// Source is an IPv4 address or an IPv6 prefix. The former are in ::/32, where no IPv6 player is.
type Source uint64

// Of returns the source that an address belongs to.
func (s *Sources) Of(addr netip.Addr) Source {
	b := addr.As16()
	if addr.Is4() {
		return Source(binary.BigEndian.Uint32(b[12:]))
	}
	return Source(binary.BigEndian.Uint64(b[:])) &^ (1<<(64-cmp.Or(s.Prefix, 64)) - 1)
}

func (s *Sources) full(addr netip.Addr) bool {
	if s.Max == 0 {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return int(s.counts[s.Of(addr)]) >= s.Max
}

// add changes an address's count, unless that would take it over the cap.
func (s *Sources) add(addr netip.Addr, n int32) bool {
	if s.Max == 0 {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	key := s.Of(addr)
	switch n += s.counts[key]; {
	case int(n) > s.Max:
		return false
	case n == 0:
		delete(s.counts, key)
	case s.counts == nil:
		s.counts = map[Source]int32{key: n}
	default:
		s.counts[key] = n
	}
	return true
}
