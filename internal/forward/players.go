package forward

import (
	"cmp"
	"context"
	"iter"
	"net/netip"
	"slices"

	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/sock"
	"gameserver.relay/relay/internal/route"
)

// playersPerRound keep a worker from its packets for a few tens of microseconds.
const playersPerRound = 64

// Player is a session, and the route that it is on.
type Player struct {
	route.Key
	meter.Player
}

// Players lists the sessions on the routes of that name, in order of port and
// address. One that opens or ends meanwhile may be left out.
func (f *Forwarder) Players(ctx context.Context, name string) ([]Player, error) {
	var ports []portView
	f.mu.Lock()
	for _, p := range f.ports {
		if p.route.Name == name && p.server.Live() > 0 {
			ports = append(ports, portView{p.route.Key, p.route.Policy.Sidecar.On(), p.shards})
		}
	}
	f.mu.Unlock()

	var players []Player
	sources := sourceAddrs{}
	for _, p := range ports {
		for _, s := range p.shards {
			found, err := s.players(ctx)
			if err != nil {
				return nil, err
			}
			for _, player := range found {
				if p.disguised {
					player.Source = player.Address
				} else if p.key.Protocol == route.UDP && !player.Source.IsValid() {
					player.Source = netip.AddrPortFrom(sources.towards(player.Backend), player.Source.Port())
				}
				players = append(players, Player{p.key, player})
			}
		}
	}
	slices.SortFunc(players, func(a, b Player) int { return cmp.Or(a.Key.Compare(b.Key), a.Address.Compare(b.Address)) })
	return players, nil
}

// portView is what Players needs of a port once the lock is gone.
type portView struct {
	key       route.Key
	disguised bool // a sidecar shows the game each player's own address
	shards    []*shard
}

// players has the worker go through its sessions a few at a time.
func (s *shard) players(ctx context.Context) ([]meter.Player, error) {
	var (
		found []meter.Player
		done  bool
	)
	next, stop := iter.Pull(func(yield func(meter.Player) bool) {
		if l, ok := s.listener.(interface{ Players() iter.Seq[meter.Player] }); ok && s.err == nil {
			l.Players()(yield)
		}
	})
	defer s.worker.loop.Post(stop)
	for !done {
		found = slices.Grow(found, playersPerRound) // here, so that the worker copies nothing
		err := s.worker.loop.Call(ctx, func() {
			for range playersPerRound {
				player, more := next()
				if done = !more; done {
					return
				}
				found = append(found, player)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// sourceAddrs remembers which of this host's addresses each backend is called from.
type sourceAddrs map[netip.AddrPort]netip.Addr

func (known sourceAddrs) towards(backend netip.AddrPort) netip.Addr {
	addr, ok := known[backend]
	if !ok {
		addr = sock.SourceFor(backend)
		known[backend] = addr
	}
	return addr
}
