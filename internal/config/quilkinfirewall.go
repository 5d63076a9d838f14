package config

import (
	"fmt"
	"strconv"
	"strings"

	"gameserver.relay/relay/internal/route"
)

// maxFirewallRanges bounds a list that each new player is checked against.
const maxFirewallRanges = 10_000

func (c *chain) firewallFilter() (fields, func() error) {
	c.onRead, c.onWrite = route.Firewall{}, route.Firewall{} // which allow nothing
	return fields{"on_read": firewallShape(&c.onRead), "on_write": firewallShape(&c.onWrite)}, func() error { return nil }
}

func firewallShape(into *route.Firewall) shape {
	return list(func() shape {
		var (
			action  string
			sources []string
			ranges  []route.FirewallRule
		)
		known := fields{
			"action":  one(&action, "", "", parseChoice("ALLOW", "DENY")).as(choiceForm("ALLOW", "DENY")),
			"sources": networks(&sources),
			"ports":   many(&ranges, "", separated(parseFirewallPorts)),
		}
		return then(with(known, "required", []string{"action"}), func(node) error {
			joined := joinNetworks(sources)
			for _, r := range ranges {
				r.Allow, r.Sources = action == "ALLOW", joined
				*into = append(*into, r)
			}
			if len(*into) > maxFirewallRanges {
				return fmt.Errorf("more than the limit of %d ports and ranges", maxFirewallRanges)
			}
			return insist(action != "", `a rule needs an "action"`)
		})
	})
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
