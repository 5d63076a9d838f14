// Package classify defines how traffic on a multiplexed port finds its route.
//
// A plain route has a port to itself. The kernel classifies its traffic by that
// port, and no code here runs for it. The routes of a multiplexed port each have
// some Matches, and a classifier finds one of those in the bytes that a player sends.
//
// To add a kind of classifier to the data path, write a package beside token and name
// that has a Kind, and add a line for it to the table in forward/classifiers.go. A route
// selects it by that name in its Kind field, so the config file or a pool must also
// be able to set that. The status API takes its matches for secrets, and only counts them.
package classify

import (
	"errors"

	"gameserver.relay/relay/internal/route"
)

// Kind makes the classifiers of one route.Kind. It has a function for each protocol
// that it supports. Each worker has its own classifier for a port, and makes a new one
// whenever a route of that port is added or changed, with that route as the argument.
// So all routes of a port must agree on the settings that the function reads.
type Kind struct {
	UDP func(*route.Route) Datagram
	TCP func(*route.Route) Stream
}

// Locked is the Kind of a port that has no classifier, since its lock finds the route in a hello.
var Locked = Kind{UDP: func(*route.Route) Datagram { return nil }, TCP: func(*route.Route) Stream { return nil }}

// Supports reports whether the kind has a classifier for the protocol.
func (k Kind) Supports(p route.Protocol) bool {
	return p == route.UDP && k.UDP != nil || p == route.TCP && k.TCP != nil
}

// Datagram classifies UDP. It is called on a worker for every datagram from a
// player, so it must not block or allocate, and must not keep the datagram.
type Datagram interface {
	// Classify returns the match that a datagram carries, and the part to forward, as
	// datagram[start:end]. The datagram is dropped if ok is false, if no route has the
	// match, or if that part is out of bounds.
	Classify(datagram []byte) (match []byte, start, end int, ok bool)
}

// Stream classifies TCP. It is called on a worker, so it must not block. It consumes
// nothing: the backend receives the bytes that it has seen.
type Stream interface {
	// Classify is given a connection's first bytes, and a test of whether a route has a match.
	// If it returns io.ErrUnexpectedEOF, it is called again when more bytes have come.
	// Any other error refuses the connection.
	Classify(preread []byte, routed func(match string) bool) (Result, error)
}

// Decrypted is a Stream that can also tell apart the routes that end TLS for one host.
type Decrypted interface {
	// ClassifyDecrypted is Classify after the handshake, for a connection that has matched an AnyPath.
	ClassifyDecrypted(serverName string, plaintext []byte, routed func(match string) bool) (Result, error)
}

// AnyPath is the match that a port has while some of its routes end TLS for paths on a host. No client can ask for it by name.
func AnyPath(host string) string { return host + "/?" }

// ErrNoRoute is a Stream's error for bytes that it understands, but that lead to no route.
var ErrNoRoute = errors.New("no route has that match")

// Result is where a connection goes.
type Result struct {
	Match string // if no route has it, that counts as ErrNoRoute
	Asked string // with ErrNoRoute, what the client has asked for; it is logged

	// HTTP says that the stream is HTTP/1, where each request has to be classified.
	// SingleRequest then closes the connection after one response.
	HTTP, SingleRequest bool
}
