package disguise

import (
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/sock"
	"gameserver.relay/relay/internal/route"
)

// These mark the rules and tables that are ours. The priority comes before the main table's.
const (
	priority   = 9359
	firstTable = 9359
	maxTables  = 64
)

const loopbackIndex = 1

// rules send the game's packets for some flows to a table in which every address is local.
type rules struct {
	link   *netlink.Handle
	users  map[Flow]int       // a connection's rule may still linger when its player comes back
	tables map[netip.Addr]int // by the game's address
}

func newRules() (*rules, error) {
	link, err := netlink.NewHandle(unix.NETLINK_ROUTE)
	if err != nil {
		return nil, fmt.Errorf("open netlink: %w", err)
	}
	r := &rules{link: link, users: map[Flow]int{}, tables: map[netip.Addr]int{}}
	r.flush()
	probe := Flow{Player: netip.MustParseAddrPort("240.0.0.0:1"), Game: netip.MustParseAddrPort("127.0.0.1:1")}
	if err := r.add(probe); err != nil {
		link.Close()
		return nil, err
	}
	r.remove(probe)
	return r, nil
}

func (r *rules) add(f Flow) error {
	if r.users[f] == 0 {
		if err := r.makeTable(f.Game.Addr()); err != nil {
			return fmt.Errorf("add a local route: %w", err)
		}
		if err := r.link.RuleAdd(r.rule(f)); err != nil {
			return fmt.Errorf("add a routing rule: %w", err)
		}
	}
	r.users[f]++
	return nil
}

func (r *rules) remove(f Flow) {
	if r.users[f]--; r.users[f] == 0 {
		delete(r.users, f)
		_ = r.link.RuleDel(r.rule(f)) // fails only if someone else has removed it
	}
}

func (r *rules) rule(f Flow) *netlink.Rule {
	rule := netlink.NewRule()
	rule.Priority, rule.Table, rule.Family = priority, r.tables[f.Game.Addr()], sock.Family(f.Game.Addr())
	rule.IifName = "lo" // which is how a rule says "sent from here"
	rule.Dst = network(f.Player.Addr(), f.Player.Addr().BitLen())
	rule.Sport = netlink.NewRulePortRange(f.Game.Port(), f.Game.Port())
	rule.Dport = netlink.NewRulePortRange(f.Player.Port(), f.Player.Port())
	if rule.IPProto = unix.IPPROTO_UDP; f.Protocol == route.TCP {
		rule.IPProto = unix.IPPROTO_TCP
	}
	return rule
}

// makeTable gives each address of the game a table that prefers it as a source.
// A game that is bound to no address would otherwise reply from the player's.
func (r *rules) makeTable(game netip.Addr) error {
	if r.tables[game] != 0 {
		return nil
	}
	if len(r.tables) == maxTables {
		return errors.New("the pod is reached on too many addresses")
	}
	table := firstTable + len(r.tables)
	err := r.link.RouteReplace(&netlink.Route{
		Table: table, Type: unix.RTN_LOCAL, Scope: unix.RT_SCOPE_HOST, LinkIndex: loopbackIndex,
		Dst: network(sock.Wildcard(sock.Family(game)), 0), Src: game.AsSlice(),
	})
	if err == nil {
		r.tables[game] = table
	}
	return err
}

func (r *rules) flush() {
	for _, family := range []int{unix.AF_INET, unix.AF_INET6} {
		rule := netlink.NewRule()
		rule.Priority, rule.Family = priority, family
		for r.link.RuleDel(rule) == nil { //nolint:revive // each call removes one
		}
	}
}

func (r *rules) close() {
	r.flush()
	r.link.Close()
}

func network(addr netip.Addr, bits int) *net.IPNet {
	return &net.IPNet{IP: addr.AsSlice(), Mask: net.CIDRMask(bits, addr.BitLen())}
}
