package config

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"time"
)

const (
	// lookupTimeout lets the resolver move on to a second name server.
	lookupTimeout = 12 * time.Second

	parallelLookups = 32
)

// addresses are the addresses of hosts.
type addresses map[string][]netip.Addr

// answer is the outcome of looking a host up.
type answer struct {
	host  string
	addrs []netip.Addr
	err   error
}

// resolver looks names up side by side, so that a slow one delays no other.
// Only one goroutine may use it.
type resolver struct {
	answers chan answer
	slots   chan struct{}
	asked   map[string]bool // and not yet taken from answers
}

func newResolver() *resolver {
	return &resolver{answers: make(chan answer), slots: make(chan struct{}, parallelLookups), asked: map[string]bool{}}
}

// ask starts a lookup, unless one is under way. Its answer comes on r.answers,
// and whoever takes it calls done.
func (r *resolver) ask(ctx context.Context, host string) {
	if r.asked[host] {
		return
	}
	r.asked[host] = true
	go func() {
		r.slots <- struct{}{}
		lookup, cancel := context.WithTimeout(ctx, lookupTimeout)
		addrs, err := net.DefaultResolver.LookupNetIP(lookup, "ip", host)
		cancel()
		<-r.slots
		select {
		case r.answers <- answer{host, tidy(addrs), err}:
		case <-ctx.Done():
		}
	}()
}

func (r *resolver) done(a answer) { delete(r.asked, a.host) }

// tidy sorts addresses, so that a server that shuffles its answers changes no
// route, and drops those that aren't a host's.
func tidy(addrs []netip.Addr) []netip.Addr {
	var kept []netip.Addr
	for _, addr := range addrs {
		if addr = addr.Unmap().WithZone(""); !addr.IsUnspecified() && !addr.IsMulticast() {
			kept = append(kept, addr)
		}
	}
	slices.SortFunc(kept, netip.Addr.Compare)
	return slices.Compact(kept)
}
