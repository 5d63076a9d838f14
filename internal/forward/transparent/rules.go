package transparent

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/sock"
	"gameserver.relay/relay/internal/route"
)

// These identify our rules and tables. The priority comes before the main table's.
const (
	priority   = 9359
	firstTable = 9359
	maxTables  = 64
)

const loopbackIndex = 1

var families = []int{unix.AF_INET, unix.AF_INET6}

// rules send the game's packets for some flows to a table in which every address is local.
type rules struct {
	mu     sync.Mutex         // for changes to refs, and for other goroutines' reads
	refs   map[Flow]int       // a connection's rule may still linger when its player comes back
	tables map[netip.Addr]int // by the game's address
}

// count changes a flow's references, and returns how many it then has.
func (r *rules) count(f Flow, change int) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.refs[f] += change; r.refs[f] == 0 {
		delete(r.refs, f)
	}
	return r.refs[f]
}

// newRules checks that a rule can be added.
func newRules() (*rules, error) {
	r := &rules{refs: map[Flow]int{}, tables: map[netip.Addr]int{}}
	probe := rule{priority: priority, table: firstTable, Flow: Flow{Player: netip.MustParseAddrPort("240.0.0.0:1"), Game: netip.MustParseAddrPort("127.0.0.1:1")}}
	if err := probe.change(unix.RTM_NEWRULE, unix.NLM_F_CREATE); err != nil {
		return nil, err
	}
	return r, probe.change(unix.RTM_DELRULE, 0)
}

func (r *rules) ruleFor(f Flow) rule { return rule{priority, r.tables[f.Game.Addr()], f} }

func (r *rules) add(f Flow) error {
	if r.refs[f] == 0 {
		if err := r.ensureTable(f.Game.Addr()); err != nil {
			return fmt.Errorf("add a local route: %w", err)
		}
		if err := r.ruleFor(f).change(unix.RTM_NEWRULE, unix.NLM_F_CREATE); err != nil {
			return fmt.Errorf("add a routing rule: %w", err)
		}
	}
	r.count(f, 1)
	return nil
}

func (r *rules) remove(f Flow) {
	if r.count(f, -1) == 0 {
		_ = r.ruleFor(f).change(unix.RTM_DELRULE, 0) // fails only if someone else has removed it
	}
}

// removeAll leaves the rules of other processes, and the tables, which those use too.
func (r *rules) removeAll() {
	for f := range r.refs {
		r.count(f, 1-r.refs[f])
		r.remove(f)
	}
}

// rule picks a table for what the game sends from one port, to one player or else to anyone.
type rule struct {
	priority, table int
	Flow
}

// change builds the netlink request itself. netlink.Rule sends the protocol in four bytes,
// and the kernel would log a complaint for every player.
func (r rule) change(operation, flags int) error {
	portRange := func(port uint16) []byte { return append(nl.Uint16Attr(port), nl.Uint16Attr(port)...) }
	protocol := byte(unix.IPPROTO_UDP)
	if r.Protocol == route.TCP {
		protocol = unix.IPPROTO_TCP
	}
	attributes := map[int][]byte{
		unix.FRA_PRIORITY:    nl.Uint32Attr(uint32(r.priority)),
		unix.FRA_TABLE:       nl.Uint32Attr(uint32(r.table)),
		unix.FRA_IIFNAME:     nl.ZeroTerminated("lo"), // which is how a rule says "sent from here"
		unix.FRA_IP_PROTO:    {protocol},
		unix.FRA_SPORT_RANGE: portRange(r.Game.Port()),
	}
	if r.Player.IsValid() {
		attributes[unix.FRA_DST], attributes[unix.FRA_DPORT_RANGE] = r.Player.Addr().AsSlice(), portRange(r.Player.Port())
	}
	request := nl.NewNetlinkRequest(operation, flags|unix.NLM_F_ACK)
	request.AddData(&nl.RtMsg{RtMsg: unix.RtMsg{Family: uint8(sock.Family(r.Game.Addr())), Dst_len: uint8(r.Player.Addr().BitLen()), Type: unix.FR_ACT_TO_TBL}})
	for attribute, value := range attributes {
		request.AddData(nl.NewRtAttr(attribute, value))
	}
	_, err := request.Execute(unix.NETLINK_ROUTE, 0)
	return err
}

// ensureTable gives each address of the game a table that prefers it as a source.
// A game that is bound to no address would otherwise reply from the player's.
func (r *rules) ensureTable(game netip.Addr) error {
	if r.tables[game] != 0 {
		return nil
	}
	if len(r.tables) == maxTables {
		return errors.New("the pod is reached on too many addresses")
	}
	table := firstTable + len(r.tables)
	err := netlink.RouteReplace(localRoute(table, netip.PrefixFrom(sock.Wildcard(sock.Family(game)), 0), game))
	if err == nil {
		r.tables[game] = table
	}
	return err
}

func localRoute(table int, to netip.Prefix, source netip.Addr) *netlink.Route {
	return &netlink.Route{
		Table: table, Type: unix.RTN_LOCAL, Scope: unix.RT_SCOPE_HOST, LinkIndex: loopbackIndex,
		Dst: &net.IPNet{IP: to.Addr().AsSlice(), Mask: net.CIDRMask(to.Bits(), to.Addr().BitLen())}, Src: source.AsSlice(),
	}
}

// flushRules removes the rules for flows, and their tables, whichever process made them.
func flushRules() {
	for _, family := range families {
		rule := netlink.NewRule()
		rule.Priority, rule.Family = priority, family
		for netlink.RuleDel(rule) == nil { //nolint:revive // each call removes one
		}
		removeRoutes(family, func(r *netlink.Route) bool { return r.Table >= firstTable && r.Table < firstTable+maxTables })
	}
}

func removeRoutes(family int, unwanted func(*netlink.Route) bool) {
	routes, _ := netlink.RouteListFiltered(family, &netlink.Route{Type: unix.RTN_LOCAL}, netlink.RT_FILTER_TABLE|netlink.RT_FILTER_TYPE) // of every table
	for _, r := range routes {
		if unwanted(&r) {
			_ = netlink.RouteDel(&r) // fails only if someone else has removed it
		}
	}
}
