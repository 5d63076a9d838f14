// Package rule has static routes as a user writes them. It parses them, checks
// them against each other, and expands them to routes. It looks up no names.
package rule

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"time"

	"gameserver.relay/relay/internal/config/certfile"
	"gameserver.relay/relay/internal/config/flags"
	"gameserver.relay/relay/internal/route"
)

// Syntax is the form that Parse reads.
const Syntax = "PROTO/[ADDR:]PORT[-PORT]=HOST:PORT[-PORT][+HOST:PORT...]"

// Rule is a static route as a user writes it. It stands for one route.Route for
// each of its protocols and ports.
type Rule struct {
	Name      string
	Protocols []route.Protocol
	Addr      netip.Addr // zero for every address
	Ports     route.PortRange
	Targets   []Target // with several, it is balanced
	Drain     Drain
	Policy    route.Policy

	Certificates     []certfile.Files // with which its TCP routes end TLS
	certificateNames []string

	TicketKeyFile string
	Tickets       route.Tickets // whoever reads that file must set its Keys, before the rule's routes are used

	// As in a route.Route.
	Kind         route.Kind
	Matches      []string
	Capture      route.Capture
	Firewall     route.Firewall
	PacketPeriod time.Duration

	Origin string // where it was written, for messages
}

// Target is where a rule leads.
type Target struct {
	Host  string     // an IP address or a DNS name
	Addr  netip.Addr // zero for a name
	Ports route.PortRange
}

func (t Target) String() string { return net.JoinHostPort(t.Host, t.Ports.String()) }

// Parse reads a rule in the form of Syntax.
func Parse(s string) (Rule, error) {
	left, to, hasTarget := strings.Cut(s, "=")
	protocol, listen, hasProtocol := strings.Cut(left, "/")
	if !hasTarget || !hasProtocol {
		return Rule{}, errors.New("want " + Syntax + ", such as udp/7777=game.internal:7777")
	}
	var r Rule
	err := cmp.Or(r.setProtocol(protocol), r.setListen(listen), r.AddTargets(to), r.CheckRanges())
	return r, err
}

// String is the rule in the form of Syntax.
func (r *Rule) String() string {
	var protocol strings.Builder
	for _, p := range r.Protocols {
		protocol.WriteString(p.String())
	}
	listen := r.Ports.String()
	if r.Addr.IsValid() {
		listen = net.JoinHostPort(r.Addr.String(), listen)
	}
	var targets []string
	for _, t := range r.Targets {
		targets = append(targets, t.String())
	}
	return protocol.String() + "/" + listen + "=" + strings.Join(targets, "+")
}

func (r *Rule) setProtocol(s string) (err error) {
	r.Protocols, err = route.ParseProtocols(strings.TrimSpace(s))
	return err
}

func (r *Rule) setListen(s string) (err error) {
	ports := s
	if strings.Contains(s, ":") {
		var host string
		if host, ports, err = net.SplitHostPort(strings.TrimSpace(s)); err != nil {
			return fmt.Errorf("listen address %.60q is not [ADDR:]PORT, with an IPv6 address in brackets", s)
		}
		if host != "" {
			if r.Addr, err = flags.ParseIP(host); err != nil {
				return fmt.Errorf("listen address: %w", err)
			}
		}
	}
	r.Ports, err = route.ParsePortRange(ports)
	return err
}

// AddTargets adds targets, which have plus signs between them.
func (r *Rule) AddTargets(list string) error {
	for s := range strings.SplitSeq(list, "+") {
		var t Target
		host, ports, err := net.SplitHostPort(strings.TrimSpace(s))
		if err != nil {
			return fmt.Errorf("target %.60q is not HOST:PORT, with an IPv6 address in brackets", s)
		}
		if t.Host, err = flags.ParseHost(host); err != nil {
			return fmt.Errorf("target: %w", err)
		}
		t.Addr, _ = netip.ParseAddr(t.Host)
		if t.Ports, err = route.ParsePortRange(ports); err != nil {
			return err
		}
		if r.Targets = append(r.Targets, t); len(r.Targets) > route.MaxBackends {
			return fmt.Errorf("more than %d targets", route.MaxBackends)
		}
	}
	return nil
}

// CheckRanges refuses a target that has more or fewer ports than the rule listens on.
func (r *Rule) CheckRanges() error {
	for _, t := range r.Targets {
		if r.Ports.Len() != t.Ports.Len() {
			return fmt.Errorf("port ranges are unequal: %s has %d, and %s has %d", r.Ports, r.Ports.Len(), t.Ports, t.Ports.Len())
		}
	}
	return nil
}
