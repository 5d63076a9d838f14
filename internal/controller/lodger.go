package controller

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// lodger is a server of a pool that routes by token or name. It has no port of
// its own, and so no RelayPort. All that it needs is in its own object.
type lodger struct {
	claim            // as it would be, from its last good options
	matches []string // those that it has
	wanted  []string // and those that it asks for
	ended   bool     // so it gives up whatever another asks for
	trouble error
}

func (l *lodger) key() route.Key {
	key := l.keys()[0]
	key.Member = l.owner.Key.String()
	return key
}

// match is a token or a name in one pool.
type match struct{ pool, text string }

// lodgers sees that no two servers have one match.
type lodgers struct {
	mu       sync.Mutex
	known    map[discovery.Key]*lodger // nil for one that isn't routed yet
	claimers map[match][]discovery.Key // in the order that they came, and the first has it
}

func newLodgers() *lodgers {
	return &lodgers{known: map[discovery.Key]*lodger{}, claimers: map[match][]discovery.Key{}}
}

func (ls *lodgers) get(key discovery.Key) (lodger, bool) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if l := ls.known[key]; l != nil {
		return *l, true
	}
	return lodger{}, false
}

func (ls *lodgers) keys() []discovery.Key {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return slices.Collect(maps.Keys(ls.known))
}

// set replaces what a server asks for, and fills in what it has. It returns the
// servers whose matches may change by that. With nil, the server has left.
func (ls *lodgers) set(key discovery.Key, l *lodger) (heirs []discovery.Key) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	wanted := map[match]bool{}
	if l != nil {
		l.wanted = slices.DeleteFunc(slices.Clone(l.wanted), func(text string) bool {
			return l.ended && slices.ContainsFunc(ls.claimers[match{l.pool, text}], func(k discovery.Key) bool { return k != key })
		})
		for _, text := range l.wanted {
			m := match{l.pool, text}
			if wanted[m] = true; !slices.Contains(ls.claimers[m], key) {
				ls.claimers[m] = append(ls.claimers[m], key)
			}
			if holder := ls.claimers[m][0]; holder == key {
				l.matches = append(l.matches, text)
			} else if ls.known[holder].ended {
				heirs = append(heirs, holder)
			}
		}
	}
	if old := ls.known[key]; old != nil {
		for _, text := range old.wanted {
			if m := (match{old.pool, text}); !wanted[m] {
				if ls.claimers[m] = slices.DeleteFunc(ls.claimers[m], func(k discovery.Key) bool { return k == key }); len(ls.claimers[m]) == 0 {
					delete(ls.claimers, m)
				} else {
					heirs = append(heirs, ls.claimers[m][0])
				}
			}
		}
	}
	if ls.known[key] = l; l == nil {
		delete(ls.known, key)
	}
	return heirs
}

// noteLodger has a server that has changed counted among the first comers.
func (c *Controller) noteLodger(key discovery.Key) {
	if s, _ := c.cluster.Get(key); s != nil && c.pools[s.Pool] != nil && c.pools[s.Pool].kind().Shared() {
		c.lodgers.mu.Lock()
		defer c.lodgers.mu.Unlock()
		c.lodgers.known[key] = cmp.Or(c.lodgers.known[key])
	}
}

// firstComers returns the lodgers that a new controller finds, in the order that
// they are likely to have come. Only one of two with the same name is published.
func (c *Controller) firstComers() (keys []discovery.Key) {
	var servers []*discovery.Server
	for _, key := range c.lodgers.keys() {
		if s, _ := c.cluster.Get(key); s != nil {
			servers = append(servers, s)
		}
	}
	slices.SortFunc(servers, func(a, b *discovery.Server) int {
		return cmp.Or(cmp.Compare(b.Published.Ready, a.Published.Ready), cmp.Compare(a.Since, b.Since), cmp.Compare(a.Key.String(), b.Key.String()))
	})
	for _, s := range servers {
		keys = append(keys, s.Key)
	}
	return keys
}
