package controller

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// request asks for a public port for each of a server's pod ports.
type request struct {
	pool      *Pool
	owner     owner
	targets   []uint16 // ascending
	published []uint16 // the public ports that its annotations name, truly or not
	now       time.Time
}

// poolFullError says that a request can't be met now.
type poolFullError struct {
	pool   *Pool
	length int // of the run that didn't fit
}

func (e *poolFullError) Error() string {
	want := "free port"
	if e.length > 1 {
		want = fmt.Sprintf("%d consecutive free ports", e.length)
	}
	return fmt.Sprintf("pool %q (%s) is full: it has no %s, and the server will be served when it does", e.pool.Name, e.pool.Ports, want)
}

// reserve picks the public port of each target, all or none, and returns their
// present records. No one else is offered those ports until unreserve.
func (l *ledger) reserve(r request) ([]claim, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	own := l.own(r)
	var picked []claim
	for _, run := range runs(r.targets) {
		ports, err := l.place(r, run, own)
		for _, port := range ports {
			l.reserved[port] = true
			picked = append(picked, *cmp.Or(l.claims[port], &claim{terms: terms{port: port}, released: true}))
		}
		if err != nil {
			l.unreserveLocked(picked)
			return nil, err
		}
	}
	return picked, nil
}

func (l *ledger) unreserve(claims []claim) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unreserveLocked(claims)
}

func (l *ledger) unreserveLocked(claims []claim) {
	for _, c := range claims {
		l.reserved[c.port] = false
	}
}

// runs cuts ascending numbers wherever they skip one.
func runs(numbers []uint16) [][]uint16 {
	var out [][]uint16
	for start, i := 0, 1; i <= len(numbers); i++ {
		if i == len(numbers) || numbers[i] != numbers[i-1]+1 {
			out, start = append(out, numbers[start:i]), i
		}
	}
	return out
}

// own returns the claims that the owner may keep or take back, best first. Two
// controllers that have both served one server thus agree on which ports stay.
func (l *ledger) own(r request) []*claim {
	var own []*claim
	for _, port := range l.byServer[r.owner.Key] {
		c := l.claims[port]
		if c.owner == r.owner && c.pool == r.pool.Name && (!c.released || r.pool.Ports.Contains(port) && !l.reserved[port]) {
			own = append(own, c)
		}
	}
	rank := func(c *claim) int {
		switch {
		case r.dialled(c):
			return 0
		case !c.released:
			return 1
		}
		return 2
	}
	slices.SortStableFunc(own, func(a, b *claim) int { return cmp.Compare(rank(a), rank(b)) })
	return own
}

// dialled reports whether players may be using one of the owner's claims.
func (r request) dialled(c *claim) bool { return !c.released && slices.Contains(r.published, c.port) }

// place finds ports for a run of consecutive targets. They are consecutive too,
// unless that would take moving a port that players have been given.
func (l *ledger) place(r request, run []uint16, own []*claim) ([]uint16, error) {
	own = slices.DeleteFunc(slices.Clone(own), func(c *claim) bool { return !slices.Contains(run, c.target) })
	for _, c := range own {
		if first := int(c.port) - int(c.target-run[0]); l.fits(r, run, own, first) {
			return sequence(first, len(run)), nil
		}
	}
	if !slices.ContainsFunc(own, r.dialled) {
		return l.longestFree(r, len(run))
	}
	var ports []uint16
	for i := range run {
		port, err := l.place(r, run[i:i+1], own)
		if err != nil {
			return ports, err
		}
		ports, l.reserved[port[0]] = append(ports, port[0]), true
	}
	return ports, nil
}

// fits reports whether the run can have the ports from first up.
func (l *ledger) fits(r request, run []uint16, own []*claim, first int) bool {
	if first < 1 || first+len(run) > 1<<16 {
		return false
	}
	for i, port := range sequence(first, len(run)) {
		best := slices.IndexFunc(own, func(c *claim) bool { return c.target == run[i] })
		if best >= 0 && r.dialled(own[best]) && own[best].port != port {
			return false
		}
		if _, free := l.freeSince(r, port); !free && !slices.ContainsFunc(own, func(c *claim) bool {
			return c.port == port && c.target == run[i]
		}) {
			return false
		}
	}
	return true
}

// freeSince reports whether anyone may have a port. A port that has never been
// used is free since the zero time.
func (l *ledger) freeSince(r request, port uint16) (since time.Time, free bool) {
	if l.reserved[port] || !r.pool.Ports.Contains(port) {
		return since, false
	}
	if c := l.claims[port]; c != nil {
		return c.since, c.released && !r.now.Before(c.since.Add(r.pool.Quarantine))
	}
	return since, true
}

// longestFree returns the n consecutive free ports whose last use is longest ago.
func (l *ledger) longestFree(r request, n int) ([]uint16, error) {
	best, bestSince := 0, time.Time{}
candidates:
	for first := int(r.pool.Ports.First); first+n-1 <= int(r.pool.Ports.Last); first++ {
		var lastUse time.Time
		for port := first; port < first+n; port++ {
			since, free := l.freeSince(r, uint16(port))
			if !free {
				first = port
				continue candidates
			}
			if since.After(lastUse) {
				lastUse = since
			}
		}
		if best == 0 || lastUse.Before(bestSince) {
			best, bestSince = first, lastUse
		}
		if lastUse.IsZero() {
			break
		}
	}
	if best == 0 {
		return nil, &poolFullError{pool: r.pool, length: n}
	}
	return sequence(best, n), nil
}

func sequence(first, n int) []uint16 {
	ports := make([]uint16, n)
	for i := range ports {
		ports[i] = uint16(first + i)
	}
	return ports
}
