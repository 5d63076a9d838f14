// Package query has the UDP requests that a game server answers without taking the sender for a
// player, and tells their answers from other datagrams.
package query

import (
	"bytes"

	"gameserver.relay/relay/internal/route"
)

// Query is one request and the rule for its answer.
type Query interface {
	// Request is the first datagram to send.
	Request() []byte

	// Read takes a datagram from the server. It reports whether that is the
	// answer, or else returns the datagram to send next if the server asks for one.
	Read(reply []byte) (answered bool, next []byte)
}

// For returns a new query for a health check, or nil if that isn't over UDP.
func For(check route.HealthCheck) Query {
	switch check.Kind {
	case route.CheckUDP:
		return custom{[]byte(check.Send), []byte(check.Expect)}
	case route.CheckA2S:
		return a2s{}
	case route.CheckRakNet:
		return newRakNetPing()
	default:
		return nil
	}
}

// custom is answered by a datagram that contains expect.
type custom struct{ send, expect []byte }

func (c custom) Request() []byte { return c.send }

func (c custom) Read(reply []byte) (bool, []byte) { return bytes.Contains(reply, c.expect), nil }
