package rule

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"gameserver.relay/relay/internal/config/flags"
	"gameserver.relay/relay/internal/config/schema"
	"gameserver.relay/relay/internal/route"
)

var (
	offForm   = schema.Enum[any]("off", false) // YAML 1.1 reads a bare off as false
	limitForm = schema.AnyOf(schema.Integer(0, route.MaxLimit), offForm)

	thresholdForm = schema.Integer(1, route.MaxHealthThreshold)
)

// optionHelp describes each of route.OptionNames.
var optionHelp = map[string]struct {
	placeholder, byDefault string
	form                   schema.JSON
	usage                  string
}{
	"allow":               {"NETWORKS", "", schema.String, "admit only players from these networks, or nobody if it is empty; repeatable"},
	"deny":                {"NETWORKS", "", schema.String, "turn away players from these networks; repeatable"},
	"max-server-sessions": {"N", fmt.Sprint(route.DefaultLimits.MaxSessions), limitForm, "sessions on each port of a server; 0 for no cap"},
	"session-rate":        {"N", fmt.Sprint(route.DefaultLimits.SessionRate), limitForm, "new sessions a second on each port of a server; 0 for no limit"},
	"packet-rate":         {"N", "", limitForm, "datagrams a second from each player (default no limit)"},
	"proxy-protocol":      {"v1|v2|v2-every", "", schema.Enum[any]("v1", "v2", "v2-every", "off", false), "tell servers the player's address in a PROXY header"},
	"sidecar":             {"", "", schema.AnyOf(schema.Bool, schema.Port), "the server has a sidecar: true, or the port that it listens on"},
	"balance":             {"round-robin|least-sessions|hash", "round-robin", schema.Enum("round-robin", "least-sessions", "hash"), "how a static route with several targets picks one"},
	"max-connection-age":  {"DURATION", "", schema.AnyOf(schema.Duration, offForm), "close TCP connections to shared ports after this long, so that they are balanced again"},
	"tcp-path":            {"splice|kernel", "splice", schema.Enum("splice", "kernel"), "with kernel and --offload, forward TCP packet by packet, so that the game faces the player's handshake"},
	"tls-alpn":            {"", "", schema.AnyOf(schema.String, offForm), "the protocols that a route which ends TLS offers, such as h2"},
	"outbound":            {"", "", schema.AnyOf(schema.String, offForm), "the networks to which a game with a sidecar may send from its public address and port"},
	"outbound-rate":       {"", "", limitForm, "datagrams a second that it may send there; 100 by default"},
	"health-check":        {"", "", schema.Enum[any]("tcp", "udp", "a2s", "raknet", "off", false), "how to find out whether each backend is alive"},
	"health-port":         {"", "", schema.Port, "the port to check, if not the one that players are sent to"},
	"health-send":         {"", "", schema.Text, "the datagram of health-check: udp, as text or as hex:DIGITS"},
	"health-expect":       {"", "", schema.Text, "what its answer must contain, as text or as hex:DIGITS; any answer by default"},
	"health-interval":     {"", "", schema.Duration, "the time between checks; 5s by default"},
	"health-timeout":      {"", "", schema.Duration, "how long a check may take; 2s by default"},
	"health-rise":         {"", "", thresholdForm, "the passes in a row that make a dead backend alive; 2 by default"},
	"health-fall":         {"", "", thresholdForm, "the failures in a row that make a backend dead; 3 by default"},
}

// IsOption reports whether a setting is a route option.
func IsOption(name string) bool { return optionHelp[name].form != nil }

func isRepeatable(option string) bool {
	return option == "allow" || option == "deny" || option == "outbound" || option == "tls-alpn"
}

// Options are the texts given for the options of a route.Policy, by name.
type Options map[string][]string

func (o Options) value(name string) *flags.Value {
	v := &flags.Value{
		Placeholder: optionHelp[name].placeholder, Form: optionHelp[name].form, Repeatable: isRepeatable(name), EmptyCounts: name == "allow",
		Store: func(text string) error {
			o[name] = append(o[name], text)
			return new(route.Policy).Set(name, text)
		},
	}
	if v.Repeatable {
		v.StoreEmpty = func() error {
			if _, given := o[name]; !given {
				o[name] = nil
			}
			return nil
		}
	}
	return v
}

func (o Options) policy() (p route.Policy) {
	for name, values := range o {
		if !isRepeatable(name) {
			values = values[len(values)-1:]
		}
		// The values were checked as they were given. Joining them first sorts a list of networks only once.
		_ = p.Set(name, strings.Join(values, " "))
	}
	return p
}

// Keys returns the options as keys of a file. They show no default, since that is the value of the flag.
func (o Options) Keys() schema.Object {
	keys := schema.Object{}
	for name, help := range optionHelp {
		keys[name] = schema.Doc(help.usage, o.value(name))
	}
	return keys
}

// Define defines the options as flags, which are the defaults of every route.
func (o Options) Define(fs *pflag.FlagSet) {
	for _, name := range route.OptionNames {
		if optionHelp[name].placeholder != "" { // the others are about one server, and have no default
			v := o.value(name)
			v.Text = optionHelp[name].byDefault
			fs.Var(v, name, optionHelp[name].usage)
		}
	}
}
