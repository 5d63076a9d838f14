// Package route is the vocabulary that route sources and the data path share.
// Everything in it is a plain value.
package route

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"time"
)

// Key names a listener. A zero Addr stands for every IPv4 and IPv6 address,
// 0.0.0.0 for every IPv4 one and :: for every IPv6 one.
type Key struct {
	Protocol Protocol
	Addr     netip.Addr
	Port     uint16
}

// Listen is the key without its protocol: "7777" or "192.0.2.1:7777".
func (k Key) Listen() string {
	if !k.Addr.IsValid() {
		return fmt.Sprint(k.Port)
	}
	return netip.AddrPortFrom(k.Addr, k.Port).String()
}

func (k Key) String() string { return k.Protocol.String() + "/" + k.Listen() }

// Compare orders keys by port, then protocol, then address.
func (k Key) Compare(o Key) int {
	return cmp.Or(cmp.Compare(k.Port, o.Port), cmp.Compare(k.Protocol, o.Protocol), k.Addr.Compare(o.Addr))
}

// Kind is how a listener finds the server of a new session.
type Kind uint8

// The kinds of listener.
const (
	Plain     Kind = iota // the route names it
	FromEdges             // in a sidecar: an edge's header names it
)

// Route forwards one listener to one server.
type Route struct {
	Key
	Kind Kind

	// Name tells people which server this is.
	Name string

	// Owner identifies the server. When it changes, the route's sessions end.
	Owner string

	// Backends are the server's addresses. They may change under one owner,
	// as a host name's do, and sessions then stay where they are. With none,
	// new sessions are refused.
	Backends []netip.AddrPort

	// Draining are backends that keep their sessions, and get no new ones.
	Draining []netip.AddrPort

	// Exhaustive says that a backend in neither list is gone, and ends its sessions at once.
	Exhaustive bool

	// Closed holds the port but admits nobody. Closing ends the route's sessions.
	Closed bool

	// IdleTimeout (UDP) and ConnectTimeout (TCP) replace the relay's own, unless zero.
	IdleTimeout, ConnectTimeout time.Duration

	Policy Policy

	// Tenant picks the key that is shared with a sidecar, so that one tenant's is
	// of no use against another. It is the server's namespace, if it has one.
	Tenant string
}

// Equal reports whether the two routes are the same in every field.
func (r Route) Equal(o Route) bool {
	return r.Key == o.Key && r.Kind == o.Kind && r.Name == o.Name && r.Owner == o.Owner && r.Closed == o.Closed &&
		r.Policy == o.Policy && r.Tenant == o.Tenant && r.Exhaustive == o.Exhaustive && slices.Equal(r.Draining, o.Draining) &&
		r.IdleTimeout == o.IdleTimeout && r.ConnectTimeout == o.ConnectTimeout && slices.Equal(r.Backends, o.Backends)
}

// Continues reports whether sessions opened under old may live on under r.
func (r Route) Continues(old Route) bool { return r.Owner == old.Owner && !r.Closed }

// Lists reports whether a backend is one of the route's, draining or not.
func (r Route) Lists(backend netip.AddrPort) bool {
	return slices.Contains(r.Backends, backend) || slices.Contains(r.Draining, backend)
}

// BackendFor returns the index of the backend that a player should get on a route
// that isn't balanced: the first of the player's own IP family, or else the first.
func (r Route) BackendFor(player netip.Addr) int {
	return max(0, slices.IndexFunc(r.Backends, func(b netip.AddrPort) bool {
		return b.Addr().Is4() == player.Is4()
	}))
}
