package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"gameserver.relay/relay/internal/route"
)

// options are the values given for a policy, by name. Only networks have several.
type options map[string][]string

func (o options) flag(name, kind, shown string) *value {
	return &value{kind: kind, text: shown, list: name == "allow" || name == "deny", set: func(text string) error {
		o[name] = append(o[name], text)
		return new(route.Policy).Set(name, text)
	}}
}

func (o options) policy() (p route.Policy) {
	for name, values := range o {
		text := values[len(values)-1]
		if o.flag(name, "", "").list {
			text = strings.Join(values, ",") // which is sorted once, however long the list
		}
		_ = p.Set(name, text) // checked as it was given
	}
	return p
}

// fields reads the options of one route.
func (o options) fields(d document) fields {
	f := fields{}
	for _, name := range route.OptionNames {
		f[name] = func(n *yaml.Node) error { return d.value(name, o.flag(name, "", ""))(n) }
	}
	return f
}

func (s *Settings) policyFlags(flags *pflag.FlagSet) {
	s.options = options{}
	define := func(name, kind, shown, usage string) { flags.Var(s.options.flag(name, kind, shown), name, usage) }
	define("allow", "NETWORKS", "", "admit only players from these networks; repeatable")
	define("deny", "NETWORKS", "", "turn away players from these networks; repeatable")
	define("max-server-sessions", "N", fmt.Sprint(route.DefaultLimits.MaxSessions), "sessions on each port of a server; 0 for no cap")
	define("session-rate", "N", fmt.Sprint(route.DefaultLimits.SessionRate), "new sessions a second on each port of a server; 0 for no limit")
	define("packet-rate", "N", "", "datagrams a second from each player (default no limit)")
	define("proxy-protocol", "v1|v2|v2-every", "", "tell servers the player's address in a PROXY header")
	define("balance", "round-robin|least-sessions|hash", "round-robin", "how a static route with several targets picks one")
	define("max-connection-age", "DURATION", "", "close TCP connections to shared ports after this long, so that they are balanced again")
}

// settlePolicies decides which rules are balanced, and returns the policy that
// every route's own is laid over. Unlike other settings, that follows the file.
func (s *Settings) settlePolicies(f file, rules []Rule) (route.Policy, error) {
	merged := options{}
	for name, setting := range f.settings {
		if isOption(name) {
			merged[name] = setting.values
		}
	}
	for name, values := range s.options {
		merged[name] = values
	}
	defaults := merged.policy().Over(route.DefaultLimits)
	balance := cmp.Or(defaults.Balance, route.RoundRobin)
	defaults.Balance = 0 // or one server's two addresses would be balanced
	for i := range rules {
		r := &rules[i]
		if len(r.Targets) > 1 {
			r.Policy.Balance = cmp.Or(r.Policy.Balance, balance)
		}
		if err := s.checkPolicy(r, defaults); err != nil {
			return defaults, err
		}
	}
	return defaults, nil
}

func isOption(name string) bool { return slices.Contains(route.OptionNames, name) }

// checkPolicy refuses a rule whose policy would have no effect.
func (s *Settings) checkPolicy(r *Rule, defaults route.Policy) error {
	switch p := r.Policy; {
	case p.Sidecar.On() && s.SidecarKeyFile == "":
		return fmt.Errorf("%s: a route with a sidecar needs --sidecar-key-file", r.Place)
	case p.MaxAge > 0 && p.Balance == 0:
		return fmt.Errorf("%s: max-connection-age is for a route with several targets, or with balance", r.Place)
	case p.Sidecar.On() && p.Header > route.NoHeader:
		return fmt.Errorf("%s: a route can have proxy-protocol or a sidecar, and not both", r.Place)
	case !p.Sidecar.On() && r.Kind != route.Ping && !slices.Contains(r.Protocols, route.TCP) && (p.Header == route.V1 || p.Header == 0 && defaults.Header == route.V1):
		return fmt.Errorf("%s: proxy-protocol v1 is for TCP only: use v2, or turn it off for this route", r.Place)
	}
	return nil
}
