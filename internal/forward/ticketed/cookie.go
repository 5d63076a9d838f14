package ticketed

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"net/netip"
	"time"

	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/wire/ticket"
)

const (
	// A session's keepalives need a new cookie after udpCookieLifetime.
	udpCookieLifetime = 2 * time.Minute
	// A connection answers its challenge at once.
	tcpCookieLifetime = 5 * time.Second
)

// cookies makes and checks them. A cookie is the time of its issue, in microseconds, and a MAC
// of that time, the address that it was sent to, and the session that was asked for.
type cookies struct {
	mac     hash.Hash
	scratch []byte
}

func newCookies(key []byte) cookies { return cookies{mac: hmac.New(sha256.New, key)} }

func issuedAt(h *ticket.Hello) int64 { return int64(binary.BigEndian.Uint64(h.Cookie[:])) }

func (c *cookies) issue(h *ticket.Hello, r *route.Route, player netip.AddrPort, at int64) (cookie [ticket.CookieSize]byte) {
	const timeSize = 8
	addr := player.Addr().As16()
	b := append(binary.BigEndian.AppendUint64(c.scratch[:0], uint64(at)), addr[:]...)
	b = binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(b, player.Port()), r.Port)
	b = append(b, byte(r.Protocol), h.Channel, byte(len(h.Body.Server())))
	b = append(append(b, h.Body.Server()...), h.Body.Player()...)
	c.mac.Reset()
	c.mac.Write(b)
	c.scratch = c.mac.Sum(b[:timeSize])
	return [ticket.CookieSize]byte(c.scratch)
}

// valid reports whether a hello has a recent cookie of this process's for its address.
func (c *cookies) valid(h *ticket.Hello, r *route.Route, player netip.AddrPort, now time.Time) bool {
	lifetime := udpCookieLifetime
	if r.Protocol == route.TCP {
		lifetime = tcpCookieLifetime
	}
	at := issuedAt(h)
	if at > now.UnixMicro() || at < now.Add(-lifetime).UnixMicro() {
		return false
	}
	want := c.issue(h, r, player, at)
	return hmac.Equal(want[:], h.Cookie[:])
}
