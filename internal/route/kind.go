package route

import "cmp"

// Kind is how a listener finds the server of a new session. Its value is its name in
// xDS and in the state file, so a new classifier can declare a Kind in its own package.
type Kind string

// The built-in kinds.
const (
	Plain     Kind = ""        // the listener has one route
	ByToken   Kind = "token"   // UDP: each datagram carries one of a route's Matches
	ByName    Kind = "name"    // TCP: a connection's first bytes name one of a route's Matches
	ByTicket  Kind = "ticket"  // a hello's ticket has the route's Name, which is its only match
	FromEdges Kind = "sidecar" // in a sidecar: the edge's header names the server
	Ping      Kind = "ping"    // there is no server: the relay answers QCMP itself
)

func (k Kind) String() string { return cmp.Or(string(k), "plain") }

// Local reports whether a route of this kind needs no backends.
func (k Kind) Local() bool { return k == FromEdges || k == Ping }

// Multiplexed reports whether many routes share one listener of this kind, and a classifier picks among them.
func (k Kind) Multiplexed() bool { return k != Plain && !k.Local() }
