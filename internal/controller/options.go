package controller

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// maxOptionLength has room for the most ports that a server can have.
const maxOptionLength = 4096

// ServerOptions are what a server's annotations can choose. The zero value has
// the built-in defaults.
type ServerOptions struct {
	ports  []portChoice // nil for every declared port
	policy policy
	route  route.Policy
}

// policy is the options that shape a route. A RelayPort records them, so they
// hold even when the server's object is gone or its annotations have gone bad.
type policy struct {
	OnlyAllocated bool   `json:"onlyAllocated"`
	IPFamily      string `json:"ipFamily"` // "IPv4", "IPv6", or empty for the player's

	// Route is a route.Policy, as text. It is the server's own part: the pool's is
	// added when routes are made, so a change to that reaches every server and rewrites nothing.
	Route string `json:"route"`
}

var optionSetters = map[string]func(*ServerOptions, string) error{
	"ports": func(o *ServerOptions, value string) (err error) {
		o.ports, err = parsePortChoices(value)
		return err
	},
	"forward-when": func(o *ServerOptions, value string) error {
		return oneOf(&o.policy.OnlyAllocated, value, map[string]bool{"always": false, "allocated": true})
	},
	"ip-family": func(o *ServerOptions, value string) error {
		return oneOf(&o.policy.IPFamily, value, map[string]string{"player": "", "ipv4": "IPv4", "ipv6": "IPv6"})
	},
}

// Set sets one option. An unknown name is an error, so that a misspelt
// restriction doesn't leave a server open.
func (o *ServerOptions) Set(name, value string) error {
	set := optionSetters[name]
	switch {
	case set == nil && !slices.Contains(route.OptionNames, name):
		names := slices.AppendSeq(slices.Clone(route.OptionNames), maps.Keys(optionSetters))
		return errors.New("unknown option: the options are " + strings.Join(slices.Sorted(slices.Values(names)), ", "))
	case len(value) > maxOptionLength:
		return fmt.Errorf("the value is longer than %d bytes", maxOptionLength)
	case set == nil:
		return o.route.Set(name, value)
	}
	return set(o, strings.TrimSpace(value))
}

// with returns the options as a server's annotations amend them.
func (o *ServerOptions) with(annotations map[string]string) (ServerOptions, error) {
	amended := *o
	amended.route = route.Policy{}
	for _, name := range slices.Sorted(maps.Keys(annotations)) {
		if err := amended.Set(name, annotations[name]); err != nil {
			return ServerOptions{}, fmt.Errorf("annotation %s%s: %w", discovery.Prefix, name, err)
		}
	}
	if amended.route.Sidecar.On() && amended.route.Header > route.NoHeader {
		return ServerOptions{}, fmt.Errorf("a server can have %[1]sproxy-protocol or %[1]ssidecar, and not both", discovery.Prefix)
	}
	amended.policy.Route = amended.route.String()
	return amended, nil
}

func oneOf[T any](p *T, value string, choices map[string]T) error {
	chosen, ok := choices[strings.ToLower(value)]
	if !ok {
		return fmt.Errorf("%.40q is not one of %s", value, sortedKeys(choices))
	}
	*p = chosen
	return nil
}

func sortedKeys[T any](m map[string]T) string {
	return strings.Join(slices.Sorted(maps.Keys(m)), ", ")
}
