package encap

import (
	"encoding/binary"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"gameserver.relay/relay/internal/route"
)

// Encoder writes the headers of one protocol with one key. It is for one goroutine.
type Encoder struct {
	auth   *authenticator
	sender uint32
	header [MaxSize]byte

	// A game may send the same bytes twice in a millisecond, and the second must not
	// look like a replay. So a repeated tag moves on to the next nonce.
	millisecond int64
	nonce       uint32
	tags        []uint64 // written with this millisecond and nonce
}

// NewEncoder returns an Encoder with a sender ID of its own.
func NewEncoder(key Key, protocol route.Protocol) *Encoder {
	return &Encoder{auth: newAuthenticator(key, protocol), sender: rand.Uint32(), tags: make([]uint64, 0, 32)}
}

// Encode returns the header for payload. It is valid until the next call.
func (e *Encoder) Encode(player, game netip.AddrPort, payload []byte, now time.Time) []byte {
	if ms := now.UnixMilli(); ms != e.millisecond {
		if ms < e.millisecond { // the clock has been set back, perhaps to behind a sidecar's window
			e.sender = rand.Uint32()
		}
		e.millisecond, e.nonce, e.tags = ms, 0, e.tags[:0]
	}
	b := e.write(player, game, payload)
	if len(e.tags) == cap(e.tags) || slices.Contains(e.tags, TagOf(b)) {
		e.nonce, e.tags = e.nonce+1, e.tags[:0]
		b = e.write(player, game, payload)
	}
	e.tags = append(e.tags, TagOf(b))
	return b
}

func (e *Encoder) write(player, game netip.AddrPort, payload []byte) []byte {
	full := player.Addr().As16()
	format, addr := byte(formatIPv6), full[:]
	if player.Addr().Is4() {
		format, addr = formatIPv4, full[12:]
	}
	b := append(e.header[:0], format)
	b = binary.BigEndian.AppendUint16(b, game.Port())
	b = binary.BigEndian.AppendUint16(b, player.Port())
	b = binary.BigEndian.AppendUint32(b, e.sender<<nonceBits|e.nonce%(1<<nonceBits))
	b = binary.BigEndian.AppendUint32(b, uint32(e.millisecond))
	b = append(b, addr...)
	return append(b, e.auth.tag(game.Addr(), b, payload)...)
}
