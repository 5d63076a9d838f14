package peer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"gameserver.relay/relay/internal/wire/peerproto"
)

// ErrNoPong is the Health of a peer whose UDP is blocked, or whose workers are stuck.
var ErrNoPong = errors.New("it is connected over TCP, and gives no answer over UDP")

// Status is the state of the mesh.
type Status struct {
	Listen netip.AddrPort
	Peers  []Health // in order of address
	Traffic
}

// Traffic is the sum of the workers' counts.
type Traffic struct {
	Moved   int    // sessions whose replies go through a peer
	Tunnels int    // flows that are passed to their owners
	Sent    uint64 // datagrams of players and servers that have been passed to peers
}

// Health is the state of one peer.
type Health struct {
	Addr     netip.AddrPort
	Err      error         // why it is down, or nil
	Down     time.Duration // since it last answered a ping, or was first listed
	Status   peerproto.Status
	Sessions int // that it has claimed
	RTT      time.Duration
}

// Status fails if a worker doesn't answer before ctx ends.
func (m *Mesh) Status(ctx context.Context) (Status, error) {
	traffic, err := m.Traffic(ctx)
	status := Status{Listen: m.addr, Traffic: traffic}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.subscriptions {
		if !errors.Is(s.err, errSelf) && !errors.Is(s.err, errDuplicate) {
			status.Peers = append(status.Peers, s.health())
		}
	}
	slices.SortFunc(status.Peers, func(a, b Health) int { return a.Addr.Compare(b.Addr) })
	return status, err
}

// health needs Mesh.mu.
func (s *subscription) health() Health {
	h := Health{Addr: s.addr, Err: s.err}
	if f := s.feed; f != nil {
		l := f.link
		h.Status, h.Sessions, h.RTT = l.peerStatus(), f.claims.Sessions(), time.Duration(l.rtt.Load())
		if !l.up() {
			h.Err = cmp.Or(h.Err, ErrNoPong)
		} else if h.RTT == 0 {
			h.Err = cmp.Or(h.Err, errConnecting)
		}
	}
	if h.Err != nil {
		h.Down = time.Since(*s.lastUp.Load())
	}
	return h
}

// Traffic fails if a worker doesn't answer before ctx ends.
func (m *Mesh) Traffic(ctx context.Context) (total Traffic, _ error) {
	for _, w := range m.workers {
		var t Traffic
		if err := w.loop.Call(ctx, func() { t = Traffic{w.udp.Moved(), len(w.tunnels), w.sent} }); err != nil {
			return Traffic{}, fmt.Errorf("worker %d doesn't answer: %w", w.index, err)
		}
		total = Traffic{total.Moved + t.Moved, total.Tunnels + t.Tunnels, total.Sent + t.Sent}
	}
	return total, nil
}
