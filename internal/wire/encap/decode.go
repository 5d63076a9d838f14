package encap

import (
	"crypto/hmac"
	"encoding/binary"
	"errors"
	"io"
	"net/netip"
	"time"

	"gameserver.relay/relay/internal/route"
)

// MaxClockSkew is how far a header's time may be from the sidecar's.
const MaxClockSkew = time.Minute

// The errors of Decode, besides io.ErrUnexpectedEOF.
var (
	ErrForged = errors.New("the header is not an edge's")
	ErrStale  = errors.New("the header is a copy or too old, or a clock is wrong")
)

// Decoder verifies headers against each of a sidecar's keys. It is for one goroutine.
type Decoder struct {
	protocol route.Protocol
	keys     []*authenticator
	started  time.Time
}

// NewDecoder returns a Decoder. It treats a header that was written before this call
// as stale, since an earlier process may have accepted it.
func NewDecoder(keys []Key, protocol route.Protocol) Decoder {
	d := Decoder{protocol: protocol, started: time.Now()}
	for _, key := range keys {
		d.keys = append(d.keys, newAuthenticator(key, protocol))
	}
	return d
}

// Decode reads the header at the start of b, which arrived at the address pod.
func (d Decoder) Decode(b []byte, pod netip.Addr, now time.Time) (h Header, size int, err error) {
	end := fixedSize + 4
	switch {
	case len(b) == 0 || b[0] == formatIPv4:
	case b[0] == formatIPv6:
		end = fixedSize + 16
	default:
		return Header{}, 0, ErrForged
	}
	if size = end + tagSize; len(b) < size {
		return Header{}, 0, io.ErrUnexpectedEOF
	}
	if !d.verify(pod, b[:end], b[end:size], b[size:]) {
		return Header{}, 0, ErrForged
	}
	player, _ := netip.AddrFromSlice(b[fixedSize:end])
	h = Header{
		Game:   netip.AddrPortFrom(pod, binary.BigEndian.Uint16(b[1:])),
		Player: netip.AddrPortFrom(player, binary.BigEndian.Uint16(b[3:])),
		Sender: binary.BigEndian.Uint32(b[5:]) >> nonceBits,
		Time:   binary.BigEndian.Uint32(b[9:]),
		tag:    TagOf(b[:size]),
	}
	if isStale(h.Time, d.started, now) {
		return Header{}, 0, ErrStale
	}
	return h, size, nil
}

func isStale(written uint32, notBefore, now time.Time) bool {
	age := time.Duration(int32(uint32(now.UnixMilli())-written)) * time.Millisecond
	return age.Abs() > MaxClockSkew || age-time.Millisecond > now.Sub(notBefore)
}

func (d Decoder) verify(pod netip.Addr, fields, tag, payload []byte) bool {
	if d.protocol == route.TCP {
		payload = nil // the tag doesn't cover a stream
	}
	for _, key := range d.keys {
		if hmac.Equal(tag, key.tag(pod, fields, payload)) {
			return true
		}
	}
	return false
}
