package controller

import (
	"slices"
	"sync"
	"time"

	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// ledger is the controller's view of the RelayPorts. It hears of each write
// twice, from the response and from the watch, and keeps whichever is newer.
// It only proposes: the API server decides who gets a port.
type ledger struct {
	mu       sync.Mutex
	claims   [1 << 16]*claim
	reserved [1 << 16]*request          // being written for it
	byServer map[discovery.Key][]uint16 // held or last held, ascending
}

func newLedger() *ledger { return &ledger{byServer: map[discovery.Key][]uint16{}} }

// observe records a RelayPort, unless it is old news. It returns the claim that it replaces.
func (l *ledger) observe(c claim) (old *claim, news bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	old = l.claims[c.port]
	if old != nil && (old.version == c.version || older(c.version, old.version)) {
		return old, false
	}
	l.put(c.port, &c)
	return old, true
}

// deleted records that a RelayPort is gone. A port that was in use stays its
// owner's, who will store it again, so a stray delete drops no player.
func (l *ledger) deleted(port uint16, version string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch old := l.claims[port]; {
	case old == nil || older(version, old.version):
	case old.released:
		l.put(port, nil)
	default:
		c := *old
		c.version, c.stored = version, false
		l.put(port, &c)
	}
}

func (l *ledger) put(port uint16, c *claim) {
	if old := l.claims[port]; old != nil {
		key := old.owner.Key
		if l.byServer[key] = slices.DeleteFunc(l.byServer[key], func(p uint16) bool { return p == port }); len(l.byServer[key]) == 0 {
			delete(l.byServer, key)
		}
	}
	if l.claims[port] = c; c != nil {
		ports := l.byServer[c.owner.Key]
		i, _ := slices.BinarySearch(ports, port)
		l.byServer[c.owner.Key] = slices.Insert(ports, i, port)
	}
}

// held returns the claims of every server that has had the name.
func (l *ledger) held(key discovery.Key) []claim {
	l.mu.Lock()
	defer l.mu.Unlock()
	var claims []claim
	for _, port := range l.byServer[key] {
		if c := l.claims[port]; !c.released {
			claims = append(claims, *c)
		}
	}
	return claims
}

// servers returns every name that has a record.
func (l *ledger) servers() []discovery.Key {
	l.mu.Lock()
	defer l.mu.Unlock()
	keys := make([]discovery.Key, 0, len(l.byServer))
	for key := range l.byServer {
		keys = append(keys, key)
	}
	return keys
}

// inUse reports whether a pool has a claimed port in a range, but outside another.
func (l *ledger) inUse(pool string, ports, except route.PortRange) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range ports.Len() {
		if c := l.claims[ports.At(i)]; c != nil && !c.released && c.pool == pool && !except.Contains(c.port) {
			return true
		}
	}
	return false
}

// usage is a number of ports in each state.
type usage struct{ used, retained, resting, free int }

// usage counts a pool's ports, and those of them that it sets aside. Those in use may lie outside a range that has shrunk.
func (l *ledger) usage(pool *Pool, now time.Time) (all, setAside usage) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for port, c := range &l.claims {
		all.count(pool, uint16(port), c, now)
		if pool.setsAside(uint16(port)) {
			setAside.count(pool, uint16(port), c, now)
		}
	}
	return all, setAside
}

func (u *usage) count(pool *Pool, port uint16, c *claim, now time.Time) {
	switch inPool := pool.Ports.Contains(port); {
	case c != nil && !c.released:
		if c.pool == pool.Name && c.retained {
			u.retained++
		} else if c.pool == pool.Name {
			u.used++
		}
	case inPool && c != nil && now.Before(c.since.Add(pool.Quarantine)):
		u.resting++
	case inPool:
		u.free++
	}
}
