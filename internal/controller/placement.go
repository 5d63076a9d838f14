package controller

import (
	"cmp"
	"slices"
	"time"

	"gameserver.relay/relay/internal/route"
)

// placement is an attempt to fit a request on one front. It only reads the
// ledger, whose lock is held.
type placement struct {
	ledger  *ledger
	request *request
	within  route.PortRange // where new ports may come from
	own     []*claim        // on this front, best first

	ports   []uint16  // for the targets placed so far
	lastUse time.Time // the latest of the new ones
}

func (p *placement) placeAll() bool {
	for _, run := range runs(p.request.targets) {
		if slices.ContainsFunc(run, func(target uint16) bool { return p.request.wanted[target] != 0 }) {
			if !p.grant(run) {
				return false
			}
			continue
		}
		if p.keep(run) {
			continue
		}
		if !slices.ContainsFunc(run, func(target uint16) bool { return p.pinned(target) != nil }) {
			if !p.takeLongestFree(len(run)) {
				return false
			}
			continue
		}
		// Making these consecutive would move a port that players have been given.
		for i := range run {
			if !p.keep(run[i:i+1]) && !p.takeLongestFree(1) {
				return false
			}
		}
	}
	return true
}

// grant places a run on the ports that are asked for, and the rest of it beside the first of those.
func (p *placement) grant(run []uint16) bool {
	r := p.request
	anchor := run[slices.IndexFunc(run, func(target uint16) bool { return r.wanted[target] != 0 })]
	for _, target := range run {
		number := cmp.Or(int(r.wanted[target]), int(r.wanted[anchor])+int(target)-int(anchor))
		port := uint16(number)
		// No quarantine keeps a port from the name that last had it.
		c := p.ledger.claims[port]
		mine := slices.Contains(p.own, c) || c != nil && c.released && c.owner.Key == r.owner.Key
		if number != int(port) || !p.within.Contains(port) || !p.open(port) || !mine && !p.rested(port) {
			return false
		}
		p.ports = append(p.ports, port)
	}
	return true
}

// pinned returns the claim for a target that players may be using.
func (p *placement) pinned(target uint16) *claim {
	for _, c := range p.own {
		if c.target == target && p.request.dialled(c) {
			return c
		}
	}
	return nil
}

// keep places a run around one of the owner's claims, if the ports beside it allow.
func (p *placement) keep(run []uint16) bool {
	for _, c := range p.own {
		first := int(c.port) - slices.Index(run, c.target)
		if !slices.Contains(run, c.target) || first < 1 || first+len(run) > 1<<16 {
			continue
		}
		ports, fits := sequence(first, len(run)), true
		for i, port := range ports {
			pin := p.pinned(run[i])
			_, free := p.freeSince(port)
			mine := slices.ContainsFunc(p.own, func(c *claim) bool { return c.port == port && c.target == run[i] })
			fits = fits && (pin == nil || pin.port == port) && (free || mine && !slices.Contains(p.ports, port)) && !p.request.asksFor(port)
		}
		if fits {
			p.ports = append(p.ports, ports...)
			return true
		}
	}
	return false
}

// takeLongestFree places a run on the n consecutive free ports whose last use is longest ago.
func (p *placement) takeLongestFree(n int) bool {
	best, bestUse := 0, time.Time{}
candidates:
	for first := int(p.within.First); first+n-1 <= int(p.within.Last); first++ {
		var lastUse time.Time
		for port := first; port < first+n; port++ {
			since, free := p.freeSince(uint16(port))
			if !free {
				first = port
				continue candidates
			}
			lastUse = later(lastUse, since)
		}
		if best == 0 || lastUse.Before(bestUse) {
			best, bestUse = first, lastUse
		}
		if lastUse.IsZero() {
			break
		}
	}
	if best != 0 {
		p.ports, p.lastUse = append(p.ports, sequence(best, n)...), later(p.lastUse, bestUse)
	}
	return best != 0
}

// freeSince reports whether anyone may have a port. A port that has never been
// used is free since the zero time.
func (p *placement) freeSince(port uint16) (since time.Time, free bool) {
	if c := p.ledger.claims[port]; c != nil {
		since = c.since
	}
	setAside := p.request.pool.setsAside(port) || p.request.asksFor(port)
	return since, p.rested(port) && p.within.Contains(port) && p.open(port) && !setAside
}

func (p *placement) rested(port uint16) bool {
	c := p.ledger.claims[port]
	return c == nil || c.released && p.request.now.Sub(c.since) >= p.request.pool.Quarantine
}

// open reports whether no placement, this one included, is about to take a port.
func (p *placement) open(port uint16) bool {
	return p.ledger.reserved[port] == nil && !slices.Contains(p.ports, port)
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

func sequence(first, n int) []uint16 {
	ports := make([]uint16, n)
	for i := range ports {
		ports[i] = uint16(first + i)
	}
	return ports
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
