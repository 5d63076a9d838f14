package encap

import (
	"crypto/hmac"
	"encoding/binary"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"gameserver.relay/relay/internal/route"
)

// Edges and sidecars also exchange messages, each in a datagram of its own, to or from the sidecar's port.
// They have their own source port on the edge, so none can be mistaken for a game's. In network byte order,
// a message is the fields of wireMessage, a body, and a tag as a header has, which covers all of those.

const formatMessage = 0x1c

// MessageType says what a message is for.
type MessageType uint8

// The requests, each of which gets an Answer, and the two other types.
const (
	Hello   MessageType = iota + 1 // does the Pod's kernel translate addresses?
	Map                            // translate between Edge and Player, so that the flow needs no header
	Resume                         // move a resumable connection's translation to Edge
	Offer                          // send the game's datagrams for the networks in Body through this edge
	Release                        // from an agent to the one that it replaces: give up the port

	Answer
	Outbound // Body is a datagram from the game to Player, under the Offer that has this ID
)

// Result is an Answer's.
type Result uint8

// The results.
const (
	Done         Result = iota
	Refused             // this time
	Unsupported         // by this sidecar or agent
	NoConnection        // that a Resume could move
)

// MaxOfferLifetime is how long an Offer holds if it isn't renewed.
const MaxOfferLifetime = 16 * time.Second

// Message is a request, an answer or an outbound datagram. Each type uses only some of the fields.
type Message struct {
	Type     MessageType
	ID       uint32 // of a request, which its answer repeats
	Result   Result
	Protocol route.Protocol

	// Edge is the source of a flow, or just the address that an Offer comes from.
	// A copy of the message is therefore of no use from any other address.
	Edge      netip.AddrPort
	Player    netip.AddrPort
	GamePort  uint16
	Resumable bool          // the connection is the player's own, and so can move to another edge
	Lifetime  time.Duration // of an idle flow, or of an Offer; in whole seconds
	Rate      uint32        // datagrams a second, that an Offer takes
	LastTag   uint64        // of the flow's last header that was delivered, in the Answer to a Map
	Seq, Ack  uint32        // of the player's latest segment, in a Resume
	Body      []byte

	Key int // which of the receiver's keys it had, and which of the sender's it gets
}

type wireMessage struct {
	Format                         uint8
	Type                           MessageType
	Result                         Result
	Protocol                       route.Protocol
	Resumable                      bool
	Sender, Time, Serial, ID       uint32 // the time is where a header has it, for the program in a Pod
	Edge, Player                   [16]byte
	EdgePort, PlayerPort, GamePort uint16
	Lifetime, Rate, Seq, Ack       uint32
	LastTag                        uint64
}

var messageSize = binary.Size(wireMessage{})

// IsMessage reports whether a datagram starts as a message does.
func IsMessage(b []byte) bool { return len(b) > 0 && b[0] == formatMessage }

// MessageCodec writes and verifies messages, and accepts each only once. It is for one goroutine.
type MessageCodec struct {
	keys           []*authenticator
	sender, serial uint32
	last           time.Time
	notBefore      time.Time
	replays        ReplayFilter
}

// NewMessageCodec returns a MessageCodec. It treats a message that was written before notBefore as stale.
func NewMessageCodec(keys []Key, notBefore time.Time) *MessageCodec {
	c := &MessageCodec{sender: rand.Uint32(), notBefore: notBefore}
	for _, key := range keys {
		c.keys = append(c.keys, newAuthenticator(key, route.UDP))
	}
	return c
}

// LimitMemory is ReplayFilter.Limit for the messages that it remembers.
func (c *MessageCodec) LimitMemory(bytes int) { c.replays.Limit = bytes }

// Encode returns a message to or from the Pod at an address.
func (c *MessageCodec) Encode(m *Message, pod netip.Addr, now time.Time) []byte {
	if now.UnixMilli() < c.last.UnixMilli() { // the clock has been set back, perhaps to behind the receiver's window
		c.sender = rand.Uint32()
	}
	c.serial, c.last = c.serial+1, now
	b, _ := binary.Append(make([]byte, 0, messageSize+len(m.Body)+tagSize), binary.BigEndian, &wireMessage{ // its size is fixed
		Format: formatMessage, Type: m.Type, Result: m.Result, Protocol: m.Protocol, Resumable: m.Resumable,
		Sender: c.sender, Serial: c.serial, Time: uint32(now.UnixMilli()), ID: m.ID,
		Edge: m.Edge.Addr().As16(), Player: m.Player.Addr().As16(), EdgePort: m.Edge.Port(), PlayerPort: m.Player.Port(), GamePort: m.GamePort,
		Lifetime: uint32((m.Lifetime + time.Second - 1) / time.Second), Rate: m.Rate, Seq: m.Seq, Ack: m.Ack, LastTag: m.LastTag,
	})
	b = append(b, m.Body...)
	return append(b, c.keys[m.Key].tag(pod, b, nil)...)
}

// Decode reads a message. Its Body is part of b.
func (c *MessageCodec) Decode(b []byte, pod netip.Addr, now time.Time) (Message, error) {
	end := len(b) - tagSize
	if end < messageSize || !IsMessage(b) {
		return Message{}, ErrForged
	}
	key := slices.IndexFunc(c.keys, func(a *authenticator) bool { return hmac.Equal(b[end:], a.tag(pod, b[:end], nil)) })
	var w wireMessage
	if _, err := binary.Decode(b, binary.BigEndian, &w); err != nil || key < 0 || w.Protocol > route.TCP {
		return Message{}, ErrForged
	}
	if isStale(w.Time, c.notBefore, now) || !c.replays.Accept(&Header{Sender: w.Sender, Time: w.Time, tag: TagOf(b)}, now) {
		return Message{}, ErrStale
	}
	return Message{
		Type: w.Type, ID: w.ID, Result: w.Result, Protocol: w.Protocol, GamePort: w.GamePort, Resumable: w.Resumable,
		Edge: addrPort(w.Edge, w.EdgePort), Player: addrPort(w.Player, w.PlayerPort),
		Lifetime: time.Duration(w.Lifetime) * time.Second, Rate: w.Rate, Seq: w.Seq, Ack: w.Ack, LastTag: w.LastTag, Body: b[messageSize:end], Key: key,
	}, nil
}

func addrPort(addr [16]byte, port uint16) netip.AddrPort {
	if addr == [16]byte{} && port == 0 {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(netip.AddrFrom16(addr).Unmap(), port)
}
