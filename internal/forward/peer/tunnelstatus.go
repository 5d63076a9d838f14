package peer

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"net/netip"
	"time"

	"gameserver.relay/relay/internal/forward/loop"
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/mmsg"
)

// tunnelsPerRound keeps a worker from its packets for some tens of microseconds.
const tunnelsPerRound = 256

// TunnelStatus is a flow that this edge passes to its owner. Where its counts grow faster
// or slower than those of the owner's session, datagrams are lost between the two edges.
type TunnelStatus struct {
	Player  netip.AddrPort
	Port    uint16 // the public one
	Owner   netip.AddrPort
	Age     time.Duration
	Packets [meter.Directions]uint64 // that have come from the player, and from the owner
	Timing  [meter.Directions]meter.Timing
}

func (t *tunnel) count(direction meter.Direction, d *mmsg.Datagram) {
	t.usage.Packets[direction]++
	t.usage.Arrivals[direction].Observe(d.Timestamp())
}

func (t *tunnel) status() TunnelStatus {
	s := TunnelStatus{Player: t.key.PlayerAddr(), Port: t.key.Port, Owner: t.channel.Peer(), Age: time.Since(loop.Time(t.opened)), Packets: t.usage.Packets}
	for direction := range meter.Directions {
		s.Timing[direction] = t.usage.Arrivals[direction].Timing()
	}
	return s
}

// Tunnels lists those of a player. With port 0, it lists all of that address.
func (m *Mesh) Tunnels(ctx context.Context, player netip.AddrPort) (all []TunnelStatus, _ error) {
	for _, w := range m.workers {
		found, err := w.tunnelsOf(ctx, player)
		if err != nil {
			return nil, fmt.Errorf("worker %d doesn't answer: %w", w.index, err)
		}
		all = append(all, found...)
	}
	return all, nil
}

func (w *worker) tunnelsOf(ctx context.Context, player netip.AddrPort) ([]TunnelStatus, error) {
	var (
		found []TunnelStatus
		done  bool
	)
	next, stop := iter.Pull(func(yield func(*tunnel) bool) { maps.Values(w.tunnels)(yield) })
	defer w.loop.Post(stop)
	for !done {
		err := w.loop.Call(ctx, func() {
			for range tunnelsPerRound {
				t, more := next()
				if done = !more; done {
					return
				}
				if from := t.key.PlayerAddr(); t.channel != nil && from.Addr() == player.Addr() && (player.Port() == 0 || from == player) {
					found = append(found, t.status())
				}
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}
