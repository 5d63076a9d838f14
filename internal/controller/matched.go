package controller

import (
	"maps"
	"slices"
	"sync"

	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// matchedServer is one that players reach by a match: a token or a name. It has no port of
// its own, and so no RelayPort. All that it needs is in its own object.
type matchedServer struct {
	claim            // as it would be, from its last good options
	matches []string // those that it has
	wanted  []string // and those that it asks for
	ended   bool     // so it gives up whatever another asks for
	trouble error
}

func (m *matchedServer) key() route.Key {
	key := m.keys()[0]
	key.Member = m.owner.Key.String()
	return key
}

// match is a token or a name in one pool.
type match struct{ pool, text string }

// matchedServers sees that no two servers have one match.
type matchedServers struct {
	mu       sync.Mutex
	known    map[discovery.Key]*matchedServer
	claimers map[match][]discovery.Key // in the order that they came, and the first has it
}

func newMatchedServers() *matchedServers {
	return &matchedServers{known: map[discovery.Key]*matchedServer{}, claimers: map[match][]discovery.Key{}}
}

func (ms *matchedServers) get(key discovery.Key) (matchedServer, bool) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if m := ms.known[key]; m != nil {
		return *m, true
	}
	return matchedServer{}, false
}

func (ms *matchedServers) keys() []discovery.Key {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	return slices.Collect(maps.Keys(ms.known))
}

// set replaces what a server asks for, and fills in what it has. It returns the
// servers whose matches may change by that. With nil, the server has left.
func (ms *matchedServers) set(key discovery.Key, m *matchedServer) (heirs []discovery.Key) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	wanted := map[match]bool{}
	if m != nil {
		m.wanted = slices.DeleteFunc(slices.Clone(m.wanted), func(text string) bool {
			return m.ended && slices.ContainsFunc(ms.claimers[match{m.pool, text}], func(k discovery.Key) bool { return k != key })
		})
		for _, text := range m.wanted {
			asked := match{m.pool, text}
			if wanted[asked] = true; !slices.Contains(ms.claimers[asked], key) {
				ms.claimers[asked] = append(ms.claimers[asked], key)
			}
			if holder := ms.claimers[asked][0]; holder == key {
				m.matches = append(m.matches, text)
			} else if ms.known[holder].ended {
				heirs = append(heirs, holder)
			}
		}
	}
	if old := ms.known[key]; old != nil {
		for _, text := range old.wanted {
			if asked := (match{old.pool, text}); !wanted[asked] {
				if ms.claimers[asked] = slices.DeleteFunc(ms.claimers[asked], func(k discovery.Key) bool { return k == key }); len(ms.claimers[asked]) == 0 {
					delete(ms.claimers, asked)
				} else {
					heirs = append(heirs, ms.claimers[asked][0])
				}
			}
		}
	}
	if ms.known[key] = m; m == nil {
		delete(ms.known, key)
	}
	return heirs
}
