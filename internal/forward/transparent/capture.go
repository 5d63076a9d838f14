package transparent

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/sock"
	"gameserver.relay/relay/internal/route"
)

// A capture has what the game sends from one UDP port to some networks delivered locally, where a raw socket
// can read it. It is a rule for the port and a table of local routes. Both outlive a process that dies, so
// that the game's datagrams don't meanwhile leave from the node's address, and get it listed there.

const (
	capturePriority = priority + 1
	// A port's table has this number plus the port's.
	captureTables = firstTable << 16
)

type captureKey struct {
	family int
	port   uint16
}

func (k captureKey) rule() rule {
	return rule{capturePriority, captureTables + int(k.port), Flow{Protocol: route.UDP, Game: netip.AddrPortFrom(sock.Wildcard(k.family), k.port)}}
}

// Capture replaces the networks for one of the game's addresses and ports, and calls done on any goroutine.
// With no network, it removes the capture. Replies to players may take its routes too, on
// their way to an edge, so the routes have the MTU of the way there.
func (b *Binder) Capture(game netip.AddrPort, networks []netip.Prefix, edge netip.Addr, done func(error)) {
	b.post(func() {
		key := captureKey{sock.Family(game.Addr()), game.Port()}
		if len(networks) == 0 {
			delete(b.captures, key)
			key.remove()
			done(nil)
			return
		}
		b.captures[key] = true
		done(key.replace(game.Addr(), networks, mtuTo(edge)))
	})
}

// PruneCaptures removes those of earlier processes that this one hasn't made again.
func (b *Binder) PruneCaptures() { b.post(b.pruneCaptures) }

func (b *Binder) pruneCaptures() {
	for _, family := range families {
		rules, _ := netlink.RuleListFiltered(family, &netlink.Rule{Priority: capturePriority}, netlink.RT_FILTER_PRIORITY) // a kernel may lack IPv6
		for _, r := range rules {
			if key := (captureKey{family, uint16(r.Table)}); r.Table == key.rule().table && !b.captures[key] {
				key.remove()
			}
		}
	}
}

func (k captureKey) replace(source netip.Addr, networks []netip.Prefix, mtu int) error {
	rule, wanted := k.rule(), map[string]bool{}
	for _, network := range networks {
		r := localRoute(rule.table, network, source)
		r.MTU, wanted[r.Dst.String()] = mtu, true
		if err := netlink.RouteReplace(r); err != nil {
			return fmt.Errorf("add a local route: %w", err)
		}
	}
	removeRoutes(k.family, func(r *netlink.Route) bool { return r.Table == rule.table && !wanted[r.Dst.String()] })
	if err := rule.change(unix.RTM_NEWRULE, unix.NLM_F_CREATE|unix.NLM_F_EXCL); err != nil && !errors.Is(err, unix.EEXIST) {
		return fmt.Errorf("add a routing rule: %w", err)
	}
	return nil
}

func (k captureKey) remove() {
	rule := k.rule()
	_ = rule.change(unix.RTM_DELRULE, 0) // fails only if there is none
	removeRoutes(k.family, func(r *netlink.Route) bool { return r.Table == rule.table })
}

// mtuTo returns 0 if there is no route.
func mtuTo(peer netip.Addr) int {
	routes, err := netlink.RouteGet(peer.AsSlice())
	if err != nil || len(routes) == 0 {
		return 0
	}
	link, err := netlink.LinkByIndex(routes[0].LinkIndex)
	if err != nil {
		return 0
	}
	return min(link.Attrs().MTU, cmp.Or(routes[0].MTU, link.Attrs().MTU))
}
