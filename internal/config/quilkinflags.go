package config

import (
	"cmp"
	"fmt"

	"github.com/spf13/pflag"

	"gameserver.relay/relay/internal/route"
)

const quilkinPort, quilkinPingPort = 7777, 7600

// quilkinSettings are those of Quilkin's flags that are more than another name for one of ours.
type quilkinSettings struct {
	udp, qcmp bool
	port      uint16
	endpoints []Rule
}

// quilkinAliases maps Quilkin's flags, of 0.10 and before, to ours.
var quilkinAliases = map[string]string{
	"service.udp.workers": "workers", "admin.address": "admin", "admin-address": "admin",
	"service.qcmp.port": "ping-port", "qcmp-port": "ping-port",
	"port": "service.udp.port", "to": "provider.static.endpoints",
}

// QuilkinAlias is a pflag normalization function.
func QuilkinAlias(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	return pflag.NormalizedName(cmp.Or(quilkinAliases[name], name))
}

func (s *Settings) quilkinFlags(flags *pflag.FlagSet) {
	q := &s.quilkin
	hidden := pflag.NewFlagSet("", pflag.ContinueOnError)
	toggle(hidden, &q.udp, "service.udp", "", "")
	toggle(hidden, &q.qcmp, "service.qcmp", "", "")
	hidden.Var(one(&q.port, "PORT", "", route.ParsePort), "service.udp.port", "")
	hidden.Var(many(&q.endpoints, "HOST:PORT", separated(func(text string) (r Rule, err error) {
		r.Place, r.Ports = "--provider.static.endpoints "+text, route.PortRange{First: 1, Last: 1}
		err = cmp.Or(r.addTargets(text), r.checkRanges())
		return r, err
	})), "provider.static.endpoints", "")
	// The short name is a flag of its own, to stay out of the help.
	hidden.FuncP("quilkin-config", "c", "", func(path string) error { return flags.Set("config", path) })
	hidden.VisitAll(func(f *pflag.Flag) {
		f.Hidden = true
		flags.AddFlag(f)
	})
}

// quilkinRules returns the routes of a Quilkin file, and of Quilkin's flags.
func (s *Settings) quilkinRules(f file) (rules []Rule, warnings []string, err error) {
	switch q := &s.quilkin; {
	case f.quilkin != nil || q.endpoints != nil:
		file := cmp.Or(f.quilkin, &quilkin{place: s.Place("provider.static.endpoints")})
		return file.rules(cmp.Or(q.port, quilkinPort), q.endpoints)
	case q.udp || q.port != 0:
		err = fmt.Errorf("%s needs a Quilkin file, or --provider.static.endpoints", cmp.Or(s.places["service.udp.port"], s.Place("service.udp")))
	}
	return nil, nil, err
}

func (s *Settings) pingPort() uint16 {
	if s.PingPort == 0 && s.quilkin.qcmp {
		return quilkinPingPort
	}
	return s.PingPort
}
