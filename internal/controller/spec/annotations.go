package spec

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// OptionsOf returns the pool's defaults, overridden by a server's annotations. It alone decides whether a server asks for the agent.
func (p *Pool) OptionsOf(s *discovery.Server, pod discovery.Pod) (Options, error) {
	if s.ConfigError != nil {
		return Options{}, s.ConfigError
	}
	o := p.Defaults
	o.Route = route.Policy{} // see Policy.Route
	for _, name := range slices.Sorted(maps.Keys(s.Options)) {
		if err := o.Set(name, s.Options[name]); err != nil {
			return Options{}, fmt.Errorf("annotation %s%s: %w", discovery.Prefix, name, err)
		}
	}
	if err := cmp.Or(o.validateCombination(s, pod), p.validateTLS(s, o.Policy.Secrets)); err != nil {
		return Options{}, err
	}
	o.Dedicated = o.Dedicated && o.Shared == ""
	if err := p.lock(s, &o); err != nil {
		return Options{}, err
	}
	o.Policy.Route = o.Route.String()
	// The server's own annotations have passed, so these only drop a default of the pool.
	o.Policy.Agent = o.Policy.Agent && !pod.HostNetwork && !o.Dedicated && !o.Route.Sidecar.On() && o.Route.Header <= route.NoHeader
	o.Policy.SamePort = o.Policy.SamePort && !o.Dedicated && o.Shared == "" && !p.Multiplexed()
	if o.Policy.Fixed = o.Policy.Fixed && s.StableName; o.Policy.Fixed {
		o.Policy.WorkloadKind, o.Policy.WorkloadName = s.Workload.Kind, s.Workload.Name
	}
	return o, nil
}

// validateCombination refuses annotations that contradict each other, or that would
// be ignored. A pool's default simply doesn't apply where it can't.
func (o *Options) validateCombination(s *discovery.Server, pod discovery.Pod) error {
	// These need an edge in the path or a port of the pool. allow isn't one: it becomes a dedicated Service's source ranges.
	relayed := append(slices.DeleteFunc(slices.Clone(route.OptionNames), func(name string) bool { return name == "allow" }),
		"forward-when", "ip-family", "fixed", "retention", "public-port")
	for _, rule := range []struct {
		applies bool
		refused []string
		why     string
	}{
		{o.Route.Sidecar.On() && o.Route.Header > route.NoHeader, []string{"proxy-protocol"}, "a server with a sidecar can't have it"},
		{o.Policy.Agent && o.Route.Sidecar.On(), []string{"agent"}, "a server can have the agent or a sidecar, and not both"},
		{o.Policy.Agent && o.Route.Header > route.NoHeader, []string{"agent"}, "a server can have the agent or proxy-protocol, and not both"},
		{o.Policy.Agent && o.Shared == "" && o.Dedicated, []string{"agent"}, "a dedicated Service has no relay in its path to do that"},
		{o.Policy.Agent && pod.HostNetwork, []string{"agent"}, "the agent serves no Pod on the host network"},
		{o.Policy.SamePort && (o.Shared != "" || o.Dedicated), []string{"same-port"}, "it is for a server that has ports of its own in the pool"},
		{o.Policy.Fixed && !s.StableName && o.Shared == "", []string{"fixed"}, "the server's name is generated, so no other will have it"},
		{o.Shared == "", []string{"balance", "max-connection-age"}, "it is for a shared port"},
		{o.Shared == "" && o.Route.Health.Kind != route.NoCheck, healthOptions, "it is for a shared port"},
		{o.Shared != "" && s.Kind == discovery.GameServer, []string{"shared"}, "only Pods can share a port"},
		{o.Shared != "" && o.Dedicated, []string{"dedicated"}, "a shared port can't have it"},
		{o.Shared != "" && o.Policy.OnlyAllocated, []string{"forward-when"}, "a shared port can't have it"},
		{o.Shared == "" && o.Dedicated, relayed, "a dedicated Service has no relay in its path to do that"},
		{!o.Dedicated, []string{"service-class", "service-labels", "service-annotations"}, "it is for a dedicated Service"},
		{!o.Dedicated && o.OnAddressLoss != Repopulate, []string{"on-address-loss"}, "that is for a dedicated Service, since on a shared address one outage would end every match"},
		{o.OnAddressLoss == Deallocate && s.Kind != discovery.GameServer, []string{"on-address-loss"}, "only a GameServer can be deallocated"},
	} {
		for _, name := range rule.refused {
			if _, given := s.Options[name]; given && rule.applies {
				return fmt.Errorf("annotation %s%s: %s", discovery.Prefix, name, rule.why)
			}
		}
	}
	return nil
}

// BoolOption reads one annotation by itself, so that a mistake in another can't undo it.
// It returns byDefault unless the value is true or false.
func BoolOption(s *discovery.Server, name string, byDefault bool) bool {
	if on, given := booleans[strings.ToLower(strings.TrimSpace(s.Options[name]))]; given {
		return on
	}
	return byDefault
}

// Isolated reports whether a server's own annotation asks for isolation, even if its others are invalid.
func Isolated(s *discovery.Server) bool { return BoolOption(s, "isolated", false) }
