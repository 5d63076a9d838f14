package spec

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

const (
	// maxOptionLength has room for the most ports that a server can have.
	maxOptionLength = 4096

	maxRetention = 365 * 24 * time.Hour
)

// Options are what a server's annotations can choose. The zero value has the built-in defaults.
type Options struct {
	ports       []portSelector // nil for every declared port
	publicPorts []uint16

	Shared string // the name of the server's group
	Policy Policy
	Route  route.Policy

	Dedicated     bool
	Service       ServiceSettings // only its class, labels and annotations
	OnAddressLoss AddressLossPolicy
}

var booleans = map[string]bool{"true": true, "false": false}

var setters = map[string]func(*Options, string) error{
	"ports": func(o *Options, value string) (err error) {
		o.ports, err = parsePortSelectors(value)
		return err
	},
	"public-port": (*Options).setPublicPorts,
	"forward-when": func(o *Options, value string) error {
		return oneOf(&o.Policy.OnlyAllocated, value, map[string]bool{"always": false, "allocated": true})
	},
	"ip-family": func(o *Options, value string) error {
		return oneOf(&o.Policy.IPFamily, value, map[string]string{"player": "", "ipv4": "IPv4", "ipv6": "IPv6"})
	},
	"isolated":   func(o *Options, value string) error { return oneOf(&o.Policy.Isolated, value, booleans) },
	"fixed":      func(o *Options, value string) error { return oneOf(&o.Policy.Fixed, value, booleans) },
	"retention":  (*Options).setRetention,
	"agent":      func(o *Options, value string) error { return oneOf(&o.Policy.Agent, value, booleans) },
	"same-port":  func(o *Options, value string) error { return oneOf(&o.Policy.SamePort, value, booleans) },
	"tls-secret": func(o *Options, value string) error { return o.Policy.Secrets.set(value) },
	"shared": func(o *Options, value string) error {
		if o.Shared = value; validation.IsDNS1123Subdomain(value) != nil {
			return fmt.Errorf("%.40q is not a name of lower-case letters, digits and hyphens", value)
		}
		return nil
	},
	"dedicated":           func(o *Options, value string) error { return oneOf(&o.Dedicated, value, booleans) },
	"service-class":       func(o *Options, value string) error { o.Service.Class = value; return nil },
	"service-labels":      func(o *Options, value string) error { return parseMap(&o.Service.Labels, value) },
	"service-annotations": func(o *Options, value string) error { return parseMap(&o.Service.Annotations, value) },
	"on-address-loss": func(o *Options, value string) error {
		return oneOf(&o.OnAddressLoss, value, map[string]AddressLossPolicy{"repopulate": Repopulate, "deallocate": Deallocate, "delete": Delete})
	},
}

// OptionNames returns the name of every option, sorted.
func OptionNames() []string {
	return slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(route.OptionNames), maps.Keys(setters))))
}

// Set sets one option. It refuses an unknown name, so that a misspelt restriction doesn't leave a server open.
func (o *Options) Set(name, value string) error {
	set := setters[name]
	switch {
	case name == "tickets":
		return errTicketsOption
	case set == nil && !slices.Contains(route.OptionNames, name):
		return errors.New("unknown option: the options are " + strings.Join(OptionNames(), ", "))
	case len(value) > maxOptionLength:
		return fmt.Errorf("the value is longer than %d bytes", maxOptionLength)
	case set == nil:
		return o.Route.Set(name, value)
	}
	return set(o, strings.TrimSpace(value))
}

// SetDefault is Set for a pool's defaults.
func (o *Options) SetDefault(name, value string) error {
	switch name {
	case "public-port", "shared":
		return errors.New("it is for one server, and a pool can have no default")
	case "service-class", "service-labels", "service-annotations":
		return errors.New(`a pool gives that under "dedicated"`)
	}
	return o.Set(name, value)
}

func (o *Options) setRetention(value string) error {
	if strings.TrimLeft(value, "0123456789.") == "M" {
		return fmt.Errorf("%.40q could be minutes or months: write m for minutes, or give hours", value)
	}
	d, err := time.ParseDuration(strings.ToLower(value))
	if err != nil || d < time.Second || d > maxRetention {
		return fmt.Errorf("%.40q is not a duration with its unit, from 1s to %.0fh", value, maxRetention.Hours())
	}
	o.Policy.RetentionSeconds = int64(d.Seconds())
	return nil
}

func (o *Options) setPublicPorts(value string) error {
	items, err := discovery.SplitList(value)
	for _, item := range items {
		port, err := route.ParsePort(item)
		if err != nil {
			return err
		} else if slices.Contains(o.publicPorts, port) {
			return fmt.Errorf("port %d is given twice", port)
		}
		o.publicPorts = append(o.publicPorts, port)
	}
	return err
}

func oneOf[T any](p *T, value string, choices map[string]T) error {
	chosen, ok := choices[strings.ToLower(value)]
	if !ok {
		return fmt.Errorf("%.40q is not one of %s", value, strings.Join(slices.Sorted(maps.Keys(choices)), ", "))
	}
	*p = chosen
	return nil
}

func parseMap(p *map[string]string, value string) error {
	return discovery.DecodeJSON(value, maxOptionLength, p, `a JSON object of strings, as in {"key":"value"}`)
}
