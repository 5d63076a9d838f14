package config

import (
	"cmp"
	"fmt"
	"iter"
	"net"
	"net/netip"
	"slices"

	"gameserver.relay/relay/internal/route"
)

// maxRoutes is every port on both protocols, and more than a process has
// descriptors for unless its limit is raised.
const maxRoutes = 1 << 17

// keys yields the listener of each of the rule's routes.
func (r *Rule) keys() iter.Seq[route.Key] {
	return func(yield func(route.Key) bool) {
		for _, p := range r.Protocols {
			for i := range r.Ports.Len() {
				if !yield(route.Key{Protocol: p, Addr: r.Addr, Port: r.Ports.At(i)}) {
					return
				}
			}
		}
	}
}

// listeners is a set of rules, by the listeners that they open.
type listeners map[route.Key]*Rule

// index checks that the rules keep clear of each other and of the pools' ports.
func index(rules []Rule, pools []route.PortRange) (listeners, error) {
	ls, size := listeners{}, 0
	// Keys that cover others go first, so that looking up what covers a key finds every overlap.
	breadth := func(r Rule) int { return len(covering(r.Addr)) }
	rules = slices.Clone(rules)
	slices.SortStableFunc(rules, func(a, b Rule) int { return cmp.Compare(breadth(a), breadth(b)) })
	for i := range rules {
		r := &rules[i]
		if i := slices.IndexFunc(pools, r.Ports.Overlaps); i >= 0 {
			return nil, fmt.Errorf("%s: ports %s overlap the pool's, %s", r.Place, r.Ports, pools[i])
		}
		for key := range r.keys() {
			if other := ls.find(key); other != nil {
				return nil, fmt.Errorf("%s: %s overlaps the route at %s", r.Place, key, other.Place)
			}
			if ls[key], size = r, size+len(r.Targets); size > maxRoutes {
				return nil, fmt.Errorf("%s: more than %d routes, counting each port, protocol and target", r.Place, maxRoutes)
			}
		}
	}
	return ls, nil
}

// find returns the rule that takes traffic for key, if any.
func (ls listeners) find(key route.Key) *Rule {
	for _, key.Addr = range covering(key.Addr) {
		if r := ls[key]; r != nil {
			return r
		}
	}
	return nil
}

// covering lists the listen addresses that take traffic for addr.
func covering(addr netip.Addr) []netip.Addr {
	switch {
	case !addr.IsValid():
		return []netip.Addr{{}}
	case addr.IsUnspecified():
		return []netip.Addr{{}, addr}
	case addr.Is4():
		return []netip.Addr{{}, netip.IPv4Unspecified(), addr}
	}
	return []netip.Addr{{}, netip.IPv6Unspecified(), addr}
}

// table expands the rules with their hosts' addresses. It refuses a route that
// leads back into the relay, where one packet would open sessions without end.
func (ls listeners) table(hosts addresses, local func(netip.Addr) bool) (route.Table, error) {
	t := make(route.Table, len(ls))
	for key, r := range ls {
		rt := route.Route{Key: key, Policy: r.Policy}
		for _, target := range r.Targets {
			port := target.Ports.At(int(key.Port - r.Ports.First))
			rt.Owner = net.JoinHostPort(target.Host, fmt.Sprint(port))
			rt.Name = cmp.Or(rt.Name, r.Name, rt.Owner)
			for _, addr := range hosts[target.Host] {
				backend := netip.AddrPortFrom(addr, port)
				dialled := r.Policy.Dial(backend)
				other := ls.find(route.Key{Protocol: key.Protocol, Addr: addr, Port: dialled.Port()})
				if other != nil && (other.Addr == addr || local(addr)) {
					return nil, fmt.Errorf("%s: the route points at the relay itself, which listens on %s for %s", r.Place, dialled, other.Place)
				}
				rt.Backends = append(rt.Backends, backend)
			}
		}
		if r.Policy.Balance != 0 {
			rt.Owner = "balanced" // targets come and go, and the others' sessions stay
		}
		t[key] = rt
	}
	return t, nil
}

// localAddresses returns a test for whether an address is this host's, as of now.
func localAddresses() func(netip.Addr) bool {
	own := map[netip.Addr]bool{}
	addrs, _ := net.InterfaceAddrs() // without them, loopback is still caught
	for _, a := range addrs {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil {
			own[prefix.Addr()] = true
		}
	}
	return func(addr netip.Addr) bool { return addr.IsLoopback() || own[addr] }
}
