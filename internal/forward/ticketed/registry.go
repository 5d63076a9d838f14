package ticketed

import (
	"hash/maphash"
	"sync"

	"gameserver.relay/relay/internal/forward/udp"
)

// With so many shards, workers that look up a flood's datagrams rarely meet a lock that is held.
const registryShards = 64

var registrySeed = maphash.MakeSeed()

// place is where a session is. Only the worker that has the port may use either, except to inject a datagram.
type place struct {
	port    *udp.Listener
	session *udp.Session // nil while it is being opened
	backlog *udp.Backlog
}

// registry finds a session on whichever worker has it. The zero value is ready.
type registry[Key comparable] [registryShards]struct {
	mu     sync.Mutex
	places map[Key]place
}

// with calls f with the map that a key belongs in.
func (r *registry[Key]) with(key Key, f func(map[Key]place)) {
	shard := &r[maphash.Comparable(registrySeed, key)%registryShards]
	shard.mu.Lock()
	defer shard.mu.Unlock()
	if shard.places == nil {
		shard.places = map[Key]place{}
	}
	f(shard.places)
}

// get returns the zero value if there is no such session.
func (r *registry[Key]) get(key Key) (p place) {
	r.with(key, func(places map[Key]place) { p = places[key] })
	return p
}

func (r *registry[Key]) set(key Key, p place) {
	r.with(key, func(places map[Key]place) { places[key] = p })
}

// reserve sets a key that is free, and reports whether it was. So two workers never both open a session for it.
func (r *registry[Key]) reserve(key Key, p place) (free bool) {
	r.with(key, func(places map[Key]place) {
		if free = places[key].port == nil; free {
			places[key] = p
		}
	})
	return free
}

// remove does nothing if another session has taken the key.
func (r *registry[Key]) remove(key Key, s *udp.Session) {
	r.with(key, func(places map[Key]place) {
		if places[key].session == s {
			delete(places, key)
		}
	})
}
