package udp

import (
	"net/netip"
	"time"

	"gameserver.relay/relay/internal/forward/proxyproto"
	"gameserver.relay/relay/internal/forward/seal"
	"gameserver.relay/relay/internal/route"
)

// firstRepeat is how long a server has to answer before its header counts as
// lost. It is longer than the gaps in a client's opening burst, and shorter than
// its wait before it tries again.
const firstRepeat = 200 * time.Millisecond

// header tells a server who a session's player is.
type header interface {
	// next returns what goes before a payload, if anything. It is valid until the next call.
	next(payload []byte, now time.Duration) []byte

	// lasting reports whether it is still needed once the server has answered.
	lasting() bool
}

func (l *Listener) headerFor(s *session) header {
	r, player := &l.gate.Route, s.flow.player.addrPort()
	if r.Policy.Sidecar.On() {
		if l.sealer == nil {
			l.sealer = seal.New(l.worker.SidecarKey.For(r.Tenant), route.UDP)
		}
		return &sealed{l.sealer, player, s.game()}
	}
	switch b := (proxyproto.Header{Source: player, Destination: s.public()}).Append(nil, r.Policy.Header, route.UDP); {
	case b == nil:
		return nil
	case r.Policy.Header == route.V2Every:
		return always(b)
	default:
		return &first{bytes: b, wait: firstRepeat}
	}
}

// always is the same on every datagram.
type always []byte

func (h always) next([]byte, time.Duration) []byte { return h }
func (always) lasting() bool                       { return true }

// first is on the first datagram. That may be lost, so it is repeated until the
// server answers. A server that did get it can't read a repeat, so they grow rarer.
type first struct {
	bytes     []byte
	due, wait time.Duration
}

func (h *first) next(_ []byte, now time.Duration) []byte {
	if now < h.due {
		return nil
	}
	h.due, h.wait = now+h.wait, 2*h.wait
	return h.bytes
}

func (*first) lasting() bool { return false }

// sealed is for a sidecar.
type sealed struct {
	sealer       *seal.Sealer
	player, game netip.AddrPort
}

func (h *sealed) next(payload []byte, _ time.Duration) []byte {
	return h.sealer.Seal(h.player, h.game, payload, time.Now())
}

func (*sealed) lasting() bool { return true }
