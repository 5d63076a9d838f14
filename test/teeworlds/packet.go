package teeworlds

import "encoding/binary"

// Peers that have no connection exchange two kinds of packet. Each peer picks a token, and
// accepts only messages that carry it, which shows that the sender isn't forging its address.
//
//	token packet:    0x04 0x00 0x00 | receiver's token | 0x05 | sender's token | padding
//	message packet:  0x21 | receiver's token | sender's token | ff ff ff ff | name | body
const (
	tokenPrefix   = "\x04\x00\x00"
	tokenControl  = 0x05
	messagePrefix = 0x21
	nameMarker    = "\xff\xff\xff\xff"

	tokenPacketSize   = 12
	messageHeaderSize = 17
)

// token is sent in network byte order.
type token uint32

// noToken is the receiver's token in a packet that asks for it.
const noToken token = 0xffffffff

// The names of messages.
const (
	heartbeat        = "bea2" // its body is the port that the server believes it has
	countRequest     = "cou2"
	countReply       = "siz2"
	listRequest      = "req2"
	listReply        = "lis2"
	firewallCheck    = "fw??"
	firewallResponse = "fw!!"
	firewallOK       = "fwok"
)

// packet is a message, or a token packet if it has no name.
type packet struct {
	receiver, sender token
	name             string
	body             []byte
}

func parse(b []byte) (p packet, ok bool) {
	tokenAt := func(i int) token { return token(binary.BigEndian.Uint32(b[i:])) }
	switch {
	case len(b) >= tokenPacketSize && string(b[:3]) == tokenPrefix && b[7] == tokenControl:
		return packet{receiver: tokenAt(3), sender: tokenAt(8)}, true
	case len(b) >= messageHeaderSize && b[0] == messagePrefix && string(b[9:13]) == nameMarker:
		return packet{receiver: tokenAt(1), sender: tokenAt(5), name: string(b[13:17]), body: b[17:]}, true
	}
	return packet{}, false
}

func (p packet) marshal() []byte {
	appendToken := func(b []byte, t token) []byte { return binary.BigEndian.AppendUint32(b, uint32(t)) }
	if p.name == "" {
		return appendToken(append(appendToken([]byte(tokenPrefix), p.receiver), tokenControl), p.sender)
	}
	b := appendToken(appendToken([]byte{messagePrefix}, p.receiver), p.sender)
	return append(append(b, nameMarker+p.name...), p.body...)
}
