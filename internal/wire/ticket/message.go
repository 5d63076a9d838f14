package ticket

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/binary"
	"hash"
	"io"
	"time"
)

// Magic starts every message, and tells it from a game's own datagram. The offload's ticket.h has it too.
const Magic = "\xf7RELAYT\x01"

// The kinds of message, in the byte after the Magic. Each MAC's input starts with a message, or else with kindMask.
const (
	kindHello = iota + 1
	kindChallenge
	kindWelcome
	kindMask
)

const (
	// Channels is how many UDP sessions a player can have with one port of a server.
	Channels = 16
	// CookieSize is that of the edge's proof that a client has its address. A client only repeats it.
	CookieSize = 24

	headerSize = len(Magic) + 1
	bodyAt     = headerSize + 1 + 8 + CookieSize // in a hello
)

// The sizes of messages. The smallest hello is larger than either reply.
const (
	MaxHelloSize  = bodyAt + maxBodySize + 2*macSize
	ChallengeSize = headerSize + CookieSize + macSize
	WelcomeSize   = headerSize + 4 + 3*macSize
)

// IsMessage reports whether a datagram is ours, and so not for the game.
func IsMessage(b []byte) bool { return len(b) >= len(Magic) && string(b[:len(Magic)]) == Magic }

// Hello is a client's only message. It opens a session, keeps it open, or moves it to the address that it comes from.
type Hello struct {
	Channel uint8
	Nonce   uint64           // makes a reply to one hello useless for another
	Cookie  [CookieSize]byte // from the last challenge, or zeros

	// These are set by ParseHello, and point into its argument.
	Body    Body
	Tag     [macSize]byte
	Message []byte
}

// ParseHello reads the hello that b starts with, and checks no MAC. The error is io.ErrUnexpectedEOF if b is too short to tell.
func ParseHello(b []byte) (h Hello, err error) {
	const header = Magic + string(rune(kindHello))
	if n := min(len(b), headerSize); string(b[:n]) != header[:n] || len(b) > headerSize && b[headerSize] >= Channels {
		return Hello{}, errMalformed
	}
	if h.Body, err = cutBody(b[min(len(b), bodyAt):]); err != nil {
		return Hello{}, err
	}
	size := bodyAt + len(h.Body) + 2*macSize
	if len(b) < size {
		return Hello{}, io.ErrUnexpectedEOF
	}
	h.Channel, h.Nonce, h.Cookie = b[headerSize], binary.BigEndian.Uint64(b[headerSize+1:]), [CookieSize]byte(b[bodyAt-CookieSize:])
	h.Tag, h.Message = [macSize]byte(b[bodyAt+len(h.Body):]), b[:size]
	return h, nil
}

// Exchange is one hello and its reply. It has the ticket's secret, and the hello's MAC, which a reply's MAC covers.
type Exchange struct {
	mac      hash.Hash
	helloMAC [macSize]byte
	sum      [sha256.Size]byte
}

func newExchange(t Ticket) *Exchange { return &Exchange{mac: hmac.New(sha256.New, t.Secret[:])} }

func (e *Exchange) macOf(a, b []byte) []byte {
	e.mac.Reset()
	e.mac.Write(a)
	e.mac.Write(b)
	return e.mac.Sum(e.sum[:0])[:macSize]
}

// Append is for a client. It appends the hello for a ticket, and returns the Exchange that reads the reply.
func (h *Hello) Append(dst []byte, t Ticket) ([]byte, *Exchange) {
	start, e := len(dst), newExchange(t)
	dst = binary.BigEndian.AppendUint64(append(append(dst, Magic...), kindHello, h.Channel), h.Nonce)
	dst = append(append(append(dst, h.Cookie[:]...), t.Body...), t.Tag[:]...)
	e.helloMAC = [macSize]byte(e.macOf(dst[start:], nil))
	return append(dst, e.helloMAC[:]...), e
}

// Verify is for an edge. It returns the Exchange that writes the reply, or nil if the hello's sender lacks the ticket's secret.
func (h *Hello) Verify(t Ticket) *Exchange {
	e, signed := newExchange(t), len(h.Message)-macSize
	if e.helloMAC = [macSize]byte(h.Message[signed:]); !hmac.Equal(e.macOf(h.Message[:signed], nil), e.helloMAC[:]) {
		return nil
	}
	return e
}

// AppendChallenge appends the reply that asks the client to say hello again, with a cookie.
func (e *Exchange) AppendChallenge(dst []byte, cookie [CookieSize]byte) []byte {
	return e.sign(append(append(append(dst, Magic...), kindChallenge), cookie[:]...), len(dst))
}

// AppendWelcome appends the reply that says that the client has its session. It carries the
// ticket for later hellos, which may differ from the client's only in its expiry, its tag and its secret.
func (e *Exchange) AppendWelcome(dst []byte, renewed Ticket) []byte {
	b := binary.BigEndian.AppendUint32(append(append(dst, Magic...), kindWelcome), uint32(renewed.Body.Expires().Unix()))
	masked := e.mask(renewed.Secret, renewed.Tag)
	return e.sign(append(append(b, renewed.Tag[:]...), masked[:]...), len(dst))
}

// mask hides a new secret under the old one, or reveals it. Each secret has a tag of its own, so no two share a mask.
func (e *Exchange) mask(secret, tag [macSize]byte) [macSize]byte {
	subtle.XORBytes(secret[:], secret[:], e.macOf([]byte{kindMask}, tag[:]))
	return secret
}

func (e *Exchange) sign(b []byte, start int) []byte {
	return append(b, e.macOf(b[start:], e.helloMAC[:])...)
}

// Reply is a challenge or a welcome.
type Reply struct {
	Welcome bool
	Cookie  [CookieSize]byte // of a challenge
	Renewed Ticket           // of a welcome
}

// ReplySize returns the size of the reply that starts with b, which must have the Magic and one more byte.
func ReplySize(b []byte) int {
	if b[len(Magic)] == kindWelcome {
		return WelcomeSize
	}
	return ChallengeSize
}

// ParseReply is for a client that has said hello with t. It reports whether b is an authentic reply to that hello.
func (e *Exchange) ParseReply(b []byte, t Ticket) (r Reply, ok bool) {
	if !IsMessage(b) || len(b) < ChallengeSize || len(b) != ReplySize(b) {
		return Reply{}, false
	}
	signed, fields := len(b)-macSize, b[headerSize:]
	switch kind := b[len(Magic)]; {
	case !hmac.Equal(e.macOf(b[:signed], e.helloMAC[:]), b[signed:]):
		return Reply{}, false
	case kind == kindChallenge:
		return Reply{Cookie: [CookieSize]byte(fields)}, true
	case kind != kindWelcome:
		return Reply{}, false
	}
	r.Renewed.Body = t.Body.AppendRenewed(nil, time.Unix(int64(binary.BigEndian.Uint32(fields)), 0))
	r.Renewed.Tag = [macSize]byte(fields[4:])
	r.Welcome, r.Renewed.Secret = true, e.mask([macSize]byte(fields[4+macSize:]), r.Renewed.Tag)
	return r, true
}
