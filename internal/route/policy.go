package route

import (
	"cmp"
	"math"
	"net/netip"
	"time"
)

// Policy is a route's options: which players it admits, at what rates, and how the server
// learns their addresses. A zero field is unset, and WithDefaults gives it a value.
type Policy struct {
	// A player must be in Allow, unless that is empty, and not in Deny.
	Allow, Deny Networks

	MaxSessions Limit // on the route
	SessionRate Limit // new sessions a second
	PacketRate  Limit // datagrams a second, from each player

	Header  Header
	Sidecar Sidecar // if on, it takes the place of Header

	// A route with a Balance spreads sessions over its backends. Without one, they
	// are the addresses of one server, and MaxAge has no effect.
	Balance Balance
	MaxAge  Age // of a TCP connection

	TCPPath TCPPath
	ALPN    ALPN // has no effect unless the route ends TLS

	// What the game may send to outside hosts from its public address and port. It needs a sidecar.
	Outbound     Destinations
	OutboundRate Limit // datagrams a second

	Health HealthCheck

	Tenant Restrictions
}

// MaxBackends is the most addresses that a balanced route has.
const MaxBackends = 1000

// Balance is a load-balancing algorithm.
type Balance uint8

// The algorithms.
const (
	RoundRobin Balance = iota + 1
	LeastSessions
	Hash // of the player's IP address
)

// TCPPath is how an edge forwards a connection.
type TCPPath uint8

// The paths.
const (
	Splice TCPPath = iota + 1 // the edge ends the connection, and makes another to the server
	Kernel                    // the kernel forwards it packet by packet
)

// DefaultOutboundRate is enough to answer a master server's checks, and too little for an attack.
const DefaultOutboundRate Limit = 100

// Age is a limit on how long a connection lasts.
type Age time.Duration

// NoMaxAge is an Age that has been turned off.
const NoMaxAge Age = -1

// Limit is a cap or a rate.
type Limit int32

// Unlimited is a Limit that has been turned off, which is not the same as unset.
const Unlimited Limit = math.MaxInt32

// Limited reports whether l limits anything.
func (l Limit) Limited() bool { return l != 0 && l != Unlimited }

// ifLimited returns l, or zero if it is turned off.
func (l Limit) ifLimited() Limit {
	if l == Unlimited {
		return 0
	}
	return l
}

// DefaultLimits keep a flood on one port from using up the source ports and
// descriptors of every route, and are far above what a game needs.
var DefaultLimits = Policy{MaxSessions: 10_000, SessionRate: 1000}

// Header is a version of the PROXY protocol.
type Header uint8

// The versions. A TCP connection has one header, so V2Every means V2 there. V1 is only for TCP.
const (
	NoHeader Header = iota + 1
	V1
	V2      // on a session's first datagram
	V2Every // on every datagram
)

// Sidecar is the port on which a sidecar listens beside the server, or NoSidecar.
type Sidecar int32

// These are what "false" and "true" stand for. The port is next to those of Agones's SDK.
const (
	NoSidecar      Sidecar = -1
	DefaultSidecar Sidecar = 9359
)

// On reports whether there is a sidecar.
func (s Sidecar) On() bool { return s > 0 }

// WithDefaults fills in p's unset options from defaults. A player must pass the lists of both, so a
// server can refuse more players than its pool does, but never fewer.
// The tenant's limits then replace any that are higher.
func (p Policy) WithDefaults(defaults Policy) Policy {
	p.Allow, p.Deny = p.listsWith(defaults.Allow, defaults.Deny)
	defaults.Allow, defaults.Deny = p.Allow, p.Deny
	p.fillUnset(&defaults)
	p.MaxSessions = lower(p.MaxSessions, p.Tenant.MaxSessions)
	p.SessionRate = lower(p.SessionRate, p.Tenant.SessionRate)
	p.PacketRate = lower(p.PacketRate, p.Tenant.PacketRate)
	p.MaxAge = lower(p.MaxAge, p.Tenant.MaxAge)
	p.Tenant = Restrictions{Allow: p.Tenant.Allow, Deny: p.Tenant.Deny, Outbound: p.Tenant.Outbound}
	return p
}

// listsWith returns the lists that admit those who pass both p's own and the given ones.
func (p *Policy) listsWith(allow, deny Networks) (Networks, Networks) {
	if p.Allow.Empty() || allow.Empty() {
		return cmp.Or(p.Allow, allow), p.Deny.union(deny)
	}
	if both := p.Allow.intersection(allow); !both.Empty() {
		return both, p.Deny.union(deny)
	}
	return Networks{}, allAddresses
}

// NeedsRelay reports whether the policy has an effect that Envoy's resources don't express.
// It clears the values that have none, so an option that is added later counts by default.
func (p *Policy) NeedsRelay() bool {
	q := p.WithDefaults(Policy{})
	q.MaxSessions, q.SessionRate, q.PacketRate = q.MaxSessions.ifLimited(), q.SessionRate.ifLimited(), q.PacketRate.ifLimited()
	if q.Header == NoHeader {
		q.Header = 0
	}
	if q.Balance == 0 || q.MaxAge == NoMaxAge {
		q.MaxAge = 0
	}
	if q.Balance != Hash {
		q.Balance = 0
	}
	if q.Sidecar = max(q.Sidecar, 0); !q.Sidecar.On() {
		q.Outbound, q.OutboundRate, q.Tenant.Outbound = Destinations{}, 0, Destinations{}
	}
	q.TCPPath, q.ALPN, q.Health = 0, "", HealthCheck{}
	return q != Policy{}
}

// Admits reports whether a player's address passes Allow and Deny, and the tenant's too.
func (p *Policy) Admits(player netip.Addr) bool {
	return passes(player, p.Allow, p.Deny) && passes(player, p.Tenant.Allow, p.Tenant.Deny)
}

func passes(player netip.Addr, allow, deny Networks) bool {
	return (allow.Empty() || allow.Contains(player)) && !deny.Contains(player)
}

// AdmitsNobody reports whether the lists deny every address, as an empty allow list does.
func (p *Policy) AdmitsNobody() bool {
	_, deny := p.listsWith(p.Tenant.Allow, p.Tenant.Deny)
	return deny == allAddresses
}

// DialAddr returns the address to connect to for a backend: its own, or its sidecar's.
func (p *Policy) DialAddr(backend netip.AddrPort) netip.AddrPort {
	if p.Sidecar.On() {
		return netip.AddrPortFrom(backend.Addr(), uint16(p.Sidecar))
	}
	return backend
}
