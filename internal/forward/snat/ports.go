// Package snat chooses the source ports from which the relay reaches backends.
// To a backend the source port is the player, so a port is quarantined after use,
// until the backend can be expected to have forgotten the last player.
//
// It only decides. The caller opens the sockets, and passes in the loops' time.
package snat

import (
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"gameserver.relay/relay/internal/route"
)

// These bound what one new session can cost a worker.
const (
	// Another relay on the host holds a long run of ports, since it too takes them in order.
	// So after sequentialBinds that are in use, each further try is at a random place.
	sequentialBinds = 32
	maxBinds        = 64

	// After maxAvoided ports that are to be avoided, one is taken all the same, or a
	// flood would lock a server's players out for half an hour.
	maxAvoided = 256
)

// Ports allocates the source ports of UDP sockets, for all workers.
//
// The kernel would pick at random: sometimes a port that a backend still takes
// for a departed player, or one that a route is about to need. Ports goes round
// the ephemeral range in order, and skips both.
type Ports struct {
	Stale StaleMappings

	candidates []uint16
	next       atomic.Uint64
	taken      atomic.Int64 // how many are bound or in quarantine

	// By port.
	routes     [1 << 16]atomic.Int32 // how many listen on it
	quarantine [1 << 16]atomic.Int64 // when that ends
	bound      [1 << 16]atomic.Bool
}

// NewPorts allocates from the host's ephemeral range, less the excluded ranges.
func NewPorts(ephemeral route.PortRange, excluded []route.PortRange) (*Ports, error) {
	p := &Ports{candidates: candidates(ephemeral, excluded, 0, 1)}
	if len(p.candidates) == 0 {
		return nil, fmt.Errorf("no source port is left: public and reserved ports cover all of net.ipv4.ip_local_port_range (%s)", ephemeral)
	}
	p.next.Store(rand.Uint64N(uint64(len(p.candidates))))
	return p, nil
}

// candidates lists the ephemeral ports from an offset and at a step, but for the excluded ones.
func candidates(ephemeral route.PortRange, excluded []route.PortRange, offset, step int) (ports []uint16) {
	var skip [1 << 16]bool
	for _, r := range excluded {
		for i := range r.Len() {
			skip[r.At(i)] = true
		}
	}
	for i := offset; i < ephemeral.Len(); i += step {
		if port := ephemeral.At(i); !skip[port] {
			ports = append(ports, port)
		}
	}
	return ports
}

// Len is the number of ports.
func (p *Ports) Len() int { return len(p.candidates) }

// Free is the number of ports that are neither bound nor in quarantine.
func (p *Ports) Free() int64 { return int64(len(p.candidates)) - p.taken.Load() }

// Exclude keeps a route's port from being allocated, until Include.
func (p *Ports) Exclude(port uint16) { p.routes[port].Add(1) }

// Include undoes one Exclude.
func (p *Ports) Include(port uint16) { p.routes[port].Add(-1) }

// Allocate calls bind with one free port after another, until it returns anything
// but EADDRINUSE. It prefers ports for which avoid is false.
func (p *Ports) Allocate(now time.Duration, avoid func(port uint16) bool, bind func(port uint16) error) (uint16, error) {
	n, at := uint64(len(p.candidates)), p.next.Load()
	defer func() { p.next.Store(at) }()
	for seen, binds, avoided := uint64(0), 0, 0; (seen < n || avoided > 0 && seen < 2*n) && binds < maxBinds; seen++ {
		at = (at + 1) % n
		port := p.candidates[at]
		if !p.free(port, now) {
			continue
		}
		if seen < n && avoided < maxAvoided && avoid(port) {
			avoided++
			continue
		}
		binds++
		if err := bind(port); !errors.Is(err, syscall.EADDRINUSE) {
			return port, err
		}
		if binds >= sequentialBinds {
			at = rand.Uint64N(n)
		}
	}
	return 0, syscall.EADDRINUSE
}

func (p *Ports) free(port uint16, now time.Duration) bool {
	return !p.bound[port].Load() && time.Duration(p.quarantine[port].Load()) <= now && p.routes[port].Load() == 0
}

// Spare returns a free port for a socket that lasts only a moment, or 0 if it finds none. It picks at random, so
// that the players' ports come round no sooner. It prefers ports for which avoid is false.
func (p *Ports) Spare(now time.Duration, avoid func(port uint16) bool) (spare uint16) {
	for range maxAvoided {
		if port := p.candidates[rand.N(len(p.candidates))]; p.free(port, now) {
			if spare = port; !avoid(port) {
				break
			}
		}
	}
	return spare
}

// IsSpare reports whether Spare could return the port.
func (p *Ports) IsSpare(port uint16, now time.Duration) bool { return p.free(port, now) }

// Bound records that a socket has the port.
func (p *Ports) Bound(port uint16) {
	p.bound[port].Store(true)
	p.taken.Add(1)
}

// Quarantine keeps a port from being allocated before the given time. While
// the port is bound, only the worker that has its socket may call it.
func (p *Ports) Quarantine(port uint16, until time.Duration) {
	p.quarantine[port].Store(max(p.quarantine[port].Load(), int64(until)))
}

// Unbound records that the port's socket is closed, and returns the end of its
// quarantine. The caller must call Expire at that time.
func (p *Ports) Unbound(port uint16) (until time.Duration) {
	p.bound[port].Store(false)
	return time.Duration(p.quarantine[port].Load())
}

// Expire counts one port's quarantine as over.
func (p *Ports) Expire(time.Duration) { p.taken.Add(-1) }

// Quarantined yields each port whose quarantine lasts beyond now, and its end.
func (p *Ports) Quarantined(now time.Duration) iter.Seq2[uint16, time.Duration] {
	return func(yield func(uint16, time.Duration) bool) {
		for port := range p.quarantine {
			if until := time.Duration(p.quarantine[port].Load()); until > now && !yield(uint16(port), until) {
				return
			}
		}
	}
}

// Last is the port after which Allocate goes on.
func (p *Ports) Last() uint16 { return p.candidates[p.next.Load()] }

// SetLast has Allocate go on where another process has stopped.
func (p *Ports) SetLast(port uint16) {
	i, _ := slices.BinarySearch(p.candidates, port)
	p.next.Store(uint64(min(i, len(p.candidates)-1)))
}
