package controller

import (
	"fmt"
	"slices"

	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// checkCombination refuses annotations that contradict each other, or that would
// be ignored. A pool's default simply doesn't apply where it can't.
func (o *ServerOptions) checkCombination(s *discovery.Server) error {
	// A dedicated Service has no relay in its path, and no port of the pool. Its source ranges do for allow.
	relayed := append(slices.DeleteFunc(slices.Clone(route.OptionNames), func(name string) bool { return name == "allow" }),
		"forward-when", "ip-family", "fixed", "retention", "public-port")
	for _, rule := range []struct {
		applies bool
		names   []string
		why     string
	}{
		{o.route.Sidecar.On() && o.route.Header > route.NoHeader, []string{"proxy-protocol"}, "a server with a sidecar can't have it"},
		{o.policy.Fixed && !s.Recurs && o.shared == "", []string{"fixed"}, "the server's name is generated, so no other will have it"},
		{o.shared == "", []string{"balance", "max-connection-age"}, "it is for a shared port"},
		{o.shared != "" && s.Kind == discovery.GameServer, []string{"shared"}, "only Pods can share a port"},
		{o.shared != "" && o.dedicated, []string{"dedicated"}, "a shared port can't have it"},
		{o.shared != "" && o.policy.OnlyAllocated, []string{"forward-when"}, "a shared port can't have it"},
		{o.shared == "" && o.dedicated, relayed, "a dedicated Service has no relay in its path to do that"},
		{!o.dedicated, []string{"service-class", "service-labels", "service-annotations"}, "it is for a dedicated Service"},
		{!o.dedicated && o.onAddressLoss != repopulate, []string{"on-address-loss"}, "that is for a dedicated Service, since on a shared address one outage would end every match"},
		{o.onAddressLoss == deallocate && s.Kind != discovery.GameServer, []string{"on-address-loss"}, "only a GameServer can be deallocated"},
	} {
		for _, name := range rule.names {
			if _, given := s.Options[name]; given && rule.applies {
				return fmt.Errorf("annotation %s%s: %s", discovery.Prefix, name, rule.why)
			}
		}
	}
	return nil
}
