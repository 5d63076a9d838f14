// Package balance selects one of a route's backends for each new session, and tracks their health.
package balance

import (
	"encoding/binary"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"gameserver.relay/relay/internal/route"
)

// Balancer is what all workers know of one route's backends. Its lock is taken
// as a session opens or ends, and never for a packet. The zero value is ready.
type Balancer struct {
	mu           sync.Mutex
	backends     map[netip.AddrPort]*backend
	selections   uint64
	everAnswered bool
	dead         func(netip.AddrPort) bool // nil without a health check
	alive        []netip.AddrPort          // the buffer of eligible
}

type backend struct {
	sessions     uint64
	lastSelected uint64 // the value of selections then
	failures     int    // in a row
	ejectedUntil time.Duration
	failedAt     time.Duration
	repliedAt    time.Duration // 0 if never
}

// Assign is Select, and counts a session on the backend until RemoveSession.
func (b *Balancer) Assign(r *route.Route, player netip.Addr, tried []netip.AddrPort, now time.Duration) (netip.AddrPort, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	addr, ok := b.best(r, player, tried, now)
	if ok {
		b.backends[addr].sessions++
	}
	return addr, ok
}

// Select returns the best of the backends that haven't been tried, or false if
// there is none. On a route that isn't balanced they are the addresses of one
// server, and the best is the first that hasn't just failed.
func (b *Balancer) Select(r *route.Route, player netip.Addr, tried []netip.AddrPort, now time.Duration) (netip.AddrPort, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.best(r, player, tried, now)
}

func (b *Balancer) best(r *route.Route, player netip.Addr, tried []netip.AddrPort, now time.Duration) (best netip.AddrPort, ok bool) {
	b.forgetUnlisted(r)
	var lowest rank
	for _, addr := range b.eligible(r) {
		rank := b.get(addr).rank(r, player, addr, now)
		if (!ok || slices.Compare(rank[:], lowest[:]) < 0) && !slices.Contains(tried, addr) {
			best, lowest, ok = addr, rank, true
		}
	}
	if ok {
		b.selections++
		b.backends[best].lastSelected = b.selections
	}
	return best, ok
}

// rank orders backends: the lowest is best, and an earlier element counts for more.
// So an unhealthy backend, or one of the other family, is still better than none.
type rank [4]uint64

func (s *backend) rank(r *route.Route, player netip.Addr, addr netip.AddrPort, now time.Duration) rank {
	unhealthy, score, turn := now < s.ejectedUntil, uint64(0), s.lastSelected // turn makes ties a round robin
	switch r.Policy.Balance {
	case 0:
		unhealthy, turn = s.failures > 0 && now < s.failedAt+ejectionTime, 0
	case route.LeastSessions:
		score = s.sessions
	case route.Hash:
		score = rendezvousHash(player, addr)
	}
	return rank{oneIf(unhealthy), oneIf(addr.Addr().Is4() != player.Is4()), score, turn}
}

func oneIf(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

// AddSession counts a session that Assign didn't.
func (b *Balancer) AddSession(addr netip.AddrPort) { b.with(addr, func(s *backend) { s.sessions++ }) }

// RemoveSession counts the end of a session.
func (b *Balancer) RemoveSession(addr netip.AddrPort) {
	b.with(addr, func(s *backend) { s.sessions-- })
}

// Sessions is the number of sessions that are counted on a backend.
func (b *Balancer) Sessions(addr netip.AddrPort) (n int64) {
	b.with(addr, func(s *backend) { n = int64(s.sessions) })
	return n
}

func (b *Balancer) with(addr netip.AddrPort, f func(*backend)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	f(b.get(addr))
}

func (b *Balancer) get(addr netip.AddrPort) *backend {
	s := b.backends[addr]
	if s == nil {
		if b.backends == nil {
			b.backends = map[netip.AddrPort]*backend{}
		}
		s = &backend{}
		b.backends[addr] = s
	}
	return s
}

func (b *Balancer) forgetUnlisted(r *route.Route) {
	if len(b.backends) > 2*(len(r.Backends)+len(r.Draining)) {
		maps.DeleteFunc(b.backends, func(addr netip.AddrPort, s *backend) bool { return s.sessions == 0 && !r.HasBackend(addr) })
	}
}

// rendezvousHash has each player rank the backends in an order of
// its own, so one that comes or goes moves only the players who rank it first.
// Edges of different releases must agree on it, so it can never change.
func rendezvousHash(player netip.Addr, backend netip.AddrPort) uint64 {
	from, to := player.As16(), backend.Addr().As16()
	h := uint64(backend.Port())
	for _, word := range [...][]byte{from[:8], from[8:], to[:8], to[8:]} {
		h ^= binary.BigEndian.Uint64(word)
		h = (h ^ h>>30) * 0xbf58476d1ce4e5b9 // SplitMix64's finalizer
		h = (h ^ h>>27) * 0x94d049bb133111eb
		h ^= h >> 31
	}
	return h
}
