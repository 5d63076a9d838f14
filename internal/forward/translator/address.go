package translator

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"gameserver.relay/relay/internal/forward/nat"
	"gameserver.relay/relay/internal/forward/tc"
	"gameserver.relay/relay/internal/forward/transparent"
	"gameserver.relay/relay/internal/route"
)

const (
	// A game that listens on IPv6 goes on doing so. One that doesn't may just be starting.
	ipv6Recheck, ipv4Recheck = time.Minute, 100 * time.Millisecond

	// The kernel may go through all the node's sockets to tell, so a slow answer holds this many times as long as it took.
	recheckFactor = 500

	// maxGamePorts bounds the cache of what each listens on.
	maxGamePorts = 256
)

var (
	errOtherFamily = errors.New("the edge reaches the Pod over another IP family than the game would see the player in")
	errOtherRoute  = errors.New("the game's replies to a player wouldn't leave by the interface and from the address that the edge uses")
)

type gamePort struct {
	protocol route.Protocol
	port     uint16
}

type gameFamily struct {
	ipv6  bool
	until time.Duration
}

// chooseAddress sets the address that the game is to see, as a sidecar would. If another player has it, the port differs.
func (t *Translator) chooseAddress(f *flow) error {
	seen := transparent.WithCommonFamily(transparent.Flow{Protocol: f.protocol, Player: f.player, Game: f.game}, t.listensOnIPv6)
	if seen.Game != f.game {
		return errOtherFamily
	}
	for f.seenAs = seen.Player; t.byTuple[f.fromGame()] != nil || t.options.InUserspace(transparent.Flow{Protocol: f.protocol, Player: f.seenAs, Game: f.game}); {
		f.seenAs = netip.AddrPortFrom(f.seenAs.Addr(), 1024+rand.N[uint16](64000))
	}
	return nil
}

func (t *Translator) listensOnIPv6(f transparent.Flow) bool {
	key, now := gamePort{f.Protocol, f.Game.Port()}, t.loop.Now()
	known := t.families[key]
	if now >= known.until {
		start := time.Now()
		_ = t.options.Namespace.Do(func() error { known.ipv6 = transparent.ListensOnIPv6(f); return nil }) // if that fails, the last answer stands
		if known.until = now + min(max(ipv4Recheck, recheckFactor*time.Since(start)), ipv6Recheck); known.ipv6 {
			known.until = now + ipv6Recheck
		}
		if len(t.families) >= maxGamePorts {
			clear(t.families)
		}
		t.families[key] = known
	}
	return known.ipv6
}

// routeBack checks that the program will see the game's replies, and says how it is to send them to the edge.
// The Pod routes a reply to the player before the program runs, so that route needs a gateway.
func (t *Translator) routeBack(f *flow, edge netip.AddrPort) (link int, _ nat.Flags, _ error) {
	toPlayer, err := tc.Lookup(t.routes, f.seenAs.Addr(), netip.Addr{})
	if err != nil {
		return 0, 0, errOtherRoute
	}
	toEdge, err := tc.Lookup(t.routes, edge.Addr(), f.game.Addr())
	if err != nil || !toPlayer.Gateway.IsValid() || toPlayer.Source != f.game.Addr() || toPlayer.Link != toEdge.Link || !slices.Contains(t.table.Links, toEdge.Link) {
		return 0, 0, errOtherRoute
	}
	if cmp.Or(toEdge.Gateway, edge.Addr()) != toPlayer.Gateway {
		return toEdge.Link, nat.Reroute, nil
	}
	return toEdge.Link, 0, nil
}
