package config

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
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
	addrs []netip.Addr
	err   error
}

// lookUp resolves hosts. An IP address resolves to itself.
func lookUp(ctx context.Context, hosts []string) map[string]answer {
	var (
		mu      sync.Mutex
		answers = make(map[string]answer, len(hosts))
		group   errgroup.Group
	)
	group.SetLimit(parallelLookups)
	for _, host := range hosts {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
			defer cancel()
			addrs, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
			mu.Lock()
			defer mu.Unlock()
			answers[host] = answer{tidy(addrs), err}
			return nil
		})
	}
	_ = group.Wait()
	return answers
}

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
