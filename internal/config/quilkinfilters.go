package config

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"gameserver.relay/relay/internal/route"
)

// chain is what Quilkin's filters come to.
type chain struct {
	seen map[string]bool

	capture               route.Capture
	captureKey, routerKey string // empty without those filters
	onRead, onWrite       route.Firewall
	policy                route.Policy
	period                time.Duration
}

const defaultMetadataKey = "quilkin.dev/capture"

// filters are by the last part of their names. Each returns the keys of its config, and what to check once they are read.
var filters = map[string]func(document, *chain) (fields, func() error){
	"capture.v1alpha1.Capture":                 document.captureFilter,
	"token_router.v1alpha1.TokenRouter":        document.routerFilter,
	"token_router.v1alpha1.HashedTokenRouter":  document.routerFilter,
	"firewall.v1alpha1.Firewall":               document.firewallFilter,
	"local_rate_limit.v1alpha1.LocalRateLimit": document.rateFilter,
	"load_balancer.v1alpha1.LoadBalancer":      document.balancerFilter,
}

func (d document) filter(n *yaml.Node, c *chain) error {
	var name string
	config := &yaml.Node{Kind: yaml.MappingNode, Line: n.Line}
	err := d.mapping(n, fields{
		"name": d.text(func(text string) error { name = text; return nil }), "label": anything,
		"config": func(n *yaml.Node) error { config = n; return nil },
	})
	read, short := filters[strings.TrimPrefix(name, "quilkin.filters.")], strings.TrimPrefix(name[strings.LastIndexByte(name, '.')+1:], "Hashed")
	switch {
	case err != nil || name == "quilkin.filters.pass.v1alpha1.Pass":
		return err
	case read == nil:
		return d.errorf(n, "filter %.100q is not supported, since the relay has no filter chain: remove it, or do its work in the game", name)
	case c.seen[short]:
		return d.errorf(n, "filter %s is there twice, and the relay has one of each: merge them", short)
	case c.seen == nil:
		c.seen = map[string]bool{}
	}
	c.seen[short] = true
	keys, check := read(d, c)
	if err = d.mapping(config, keys); err == nil {
		err = d.wrap(n, check())
	}
	if err != nil {
		return fmt.Errorf("%w (in filter %s)", err, short)
	}
	return nil
}

func insist(ok bool, otherwise string) error {
	if ok {
		return nil
	}
	return errors.New(otherwise)
}

func (d document) captureFilter(c *chain) (fields, func() error) {
	size := 0
	c.captureKey = defaultMetadataKey
	keys := d.values(map[string]pflag.Value{"metadataKey": one(&c.captureKey, "", "", verbatim)})
	for _, at := range []string{"prefix", "suffix"} {
		keys[at] = func(n *yaml.Node) error {
			c.capture.Prefix = at == "prefix"
			return cmp.Or(d.wrap(n, insist(size == 0, "give prefix or suffix, and not both")), d.mapping(n, d.values(map[string]pflag.Value{
				"size": Count(&size, "", 1, route.MaxTokenSize), "remove": one(&c.capture.Strip, "", "", parseBool),
			})))
		}
	}
	keys["regex"] = func(n *yaml.Node) error {
		return d.errorf(n, "a regex is not supported: put the token at a fixed size from either end, and use prefix or suffix")
	}
	return keys, func() error {
		c.capture.Size = uint8(size)
		return cmp.Or(insist(size > 0, "it needs a prefix or a suffix, with a size"), insist(c.routerKey == "", "it must come before TokenRouter"))
	}
}

func (d document) routerFilter(c *chain) (fields, func() error) {
	c.routerKey = defaultMetadataKey
	return d.values(map[string]pflag.Value{"metadataKey": one(&c.routerKey, "", "", verbatim)}), func() error { return nil }
}

func (d document) rateFilter(c *chain) (fields, func() error) {
	var packets, seconds int
	keys := d.values(map[string]pflag.Value{"max_packets": Count(&packets, "", 1, 100_000_000), "period": Count(&seconds, "1", 1, 86400)})
	return keys, func() error {
		c.policy.PacketRate, c.period = route.Limit(packets), time.Duration(seconds)*time.Second
		return insist(packets > 0, "it needs max_packets")
	}
}

func (d document) balancerFilter(c *chain) (fields, func() error) {
	var policy string
	return d.values(map[string]pflag.Value{"policy": choice(&policy, "ROUND_ROBIN", "RANDOM", "HASH")}), func() error {
		if c.policy.Balance = route.RoundRobin; policy == "HASH" {
			c.policy.Balance = route.Hash
		}
		return nil
	}
}

func (d document) firewallFilter(c *chain) (fields, func() error) {
	c.onRead, c.onWrite = route.Firewall{}, route.Firewall{} // which allow nothing
	rules := func(into *route.Firewall) reader {
		return func(n *yaml.Node) error {
			return d.list(n, func(n *yaml.Node) error {
				var (
					action  string
					sources route.Networks
					ranges  []route.FirewallRule
				)
				err := d.mapping(n, d.values(map[string]pflag.Value{
					"action":  one(&action, "", "", parseChoice("ALLOW", "DENY")),
					"sources": &value{list: true, set: sources.Add},
					"ports":   many(&ranges, "", separated(parseFirewallPorts)),
				}))
				for _, r := range ranges {
					r.Allow, r.Sources = action == "ALLOW", sources
					*into = append(*into, r)
				}
				return cmp.Or(err, d.wrap(n, insist(action != "", `a rule needs an "action"`)))
			})
		}
	}
	return fields{"on_read": rules(&c.onRead), "on_write": rules(&c.onWrite)}, func() error { return nil }
}

// parseFirewallPorts leaves a range's end out, as Quilkin does.
func parseFirewallPorts(text string) (route.FirewallRule, error) {
	from, to, isRange := strings.Cut(text, "-")
	first, err := strconv.ParseUint(from, 10, 16)
	end := first + 1
	if isRange && err == nil {
		end, err = strconv.ParseUint(to, 10, 16)
	}
	if err != nil || end <= first {
		return route.FirewallRule{}, fmt.Errorf("%.40q is not a port, or a range such as 1000-7000", text)
	}
	return route.FirewallRule{First: uint16(first), Last: uint16(end - 1)}, nil
}
