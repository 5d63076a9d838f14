// Package meter has the data path's counters: for each worker, and for each route.
package meter

// Direction is where a packet is going.
type Direction uint8

// The two directions, and their number.
const (
	ToServer Direction = iota
	ToPlayer
	Directions
)

func (d Direction) String() string { return [...]string{"to_server", "to_player"}[d] }

// Reason is why a datagram was dropped, a connection refused, or a session evicted.
type Reason uint8

// The reasons, and their number. None is the absence of one.
const (
	None Reason = iota
	RouteClosed
	NoBackend
	Draining
	SessionLimit
	DescriptorLimit
	SourcePortLimit
	SocketError
	UnknownSource
	TooBig
	SendBufferFull
	Unreachable
	ReceiveOverflow
	ConnectRefused
	ConnectTimeout
	Denied
	Banned
	ServerLimit
	SourceLimit
	SessionRate
	PacketRate
	BadHeader
	StaleHeader
	UnknownToken
	UnknownName
	BadPeerDatagram
	NoPeer
	BadMessage
	OutboundDenied
	OutboundRate
	HandshakeFailed
	HandshakeTimeout
	HandshakeLimit
	NoCertificate
	NoTicket
	BadTicket
	ExpiredTicket
	WithdrawnTicket
	StaleHello
	Reasons
)

var reasonNames = [Reasons]string{
	None:             "none",
	RouteClosed:      "route_closed",
	NoBackend:        "no_backend",
	Draining:         "draining",
	SessionLimit:     "session_limit",
	DescriptorLimit:  "descriptor_limit",
	SourcePortLimit:  "source_port_limit",
	SocketError:      "socket_error",
	UnknownSource:    "unknown_source",
	TooBig:           "too_big",
	SendBufferFull:   "send_buffer_full",
	Unreachable:      "unreachable",
	ReceiveOverflow:  "receive_queue_overflow",
	ConnectRefused:   "connect_refused",
	ConnectTimeout:   "connect_timeout",
	Denied:           "denied",
	Banned:           "banned",
	ServerLimit:      "server_session_limit",
	SourceLimit:      "source_session_limit",
	SessionRate:      "session_rate",
	PacketRate:       "packet_rate",
	BadHeader:        "bad_header",
	StaleHeader:      "stale_header",
	UnknownToken:     "unknown_token",
	UnknownName:      "unknown_name",
	BadPeerDatagram:  "bad_peer_datagram",
	NoPeer:           "no_peer",
	BadMessage:       "bad_message",
	OutboundDenied:   "outbound_denied",
	OutboundRate:     "outbound_rate",
	HandshakeFailed:  "tls_handshake_failed",
	HandshakeTimeout: "tls_handshake_timeout",
	HandshakeLimit:   "tls_handshake_limit",
	NoCertificate:    "tls_no_certificate",
	NoTicket:         "no_ticket",
	BadTicket:        "bad_ticket",
	ExpiredTicket:    "expired_ticket",
	WithdrawnTicket:  "withdrawn_ticket",
	StaleHello:       "stale_hello",
}

func (r Reason) String() string { return reasonNames[r] }

// Evictions are the reasons for which an open session can be ended.
var Evictions = []Reason{Denied, Banned, SessionLimit, ServerLimit, UnknownToken, WithdrawnTicket}

// Counters are one worker's totals for one protocol. Only that worker touches them.
type Counters struct {
	Traffic
	Evicted [Reasons]uint64 // sessions, for the reasons in Evictions
	Opened  uint64          // sessions
	Ended   uint64
	Kicked  uint64

	Ejections uint64  // of backends
	Transit   Transit // UDP
	Outbound  uint64  // datagrams that games have sent from their public addresses
	Direct    int64   // UDP sessions that need no header now
}

// CountKick counts a session that an operator has ended, with EndKicked or EndBanned.
func (c *Counters) CountKick(why End) {
	if why == EndBanned {
		c.Evicted[Banned]++
	} else {
		c.Kicked++
	}
}

// Add adds o's counts to c.
func (c *Counters) Add(o *Counters) {
	c.Traffic.Add(&o.Traffic)
	c.Transit.Add(&o.Transit)
	for r := range Reasons {
		c.Evicted[r] += o.Evicted[r]
	}
	c.Opened += o.Opened
	c.Ended += o.Ended
	c.Kicked += o.Kicked
	c.Ejections += o.Ejections
	c.Outbound += o.Outbound
	c.Direct += o.Direct
}
