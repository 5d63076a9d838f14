package spec

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gameserver.relay/relay/internal/route"
)

var healthOptions = slices.DeleteFunc(slices.Clone(route.OptionNames), func(name string) bool { return !strings.HasPrefix(name, route.HealthPrefix) })

// healthCheckOf returns a route's check without the options that don't apply, or none if the check itself doesn't.
// A Pod's other ports may speak anything, so a check is for the routes of its own protocol, unless it has a port.
func healthCheckOf(r *route.Route) route.HealthCheck {
	h := r.Policy.Health
	if h.Kind != route.CheckUDP {
		h.Send, h.Expect = "", ""
	}
	if !h.On() || h.Validate() != nil || r.Policy.Balance == 0 || h.Port == 0 && h.Protocol() != r.Protocol {
		return route.HealthCheck{}
	}
	return h
}

// whyNoHealthCheck says why a server's own health options have no effect on its routes.
func (p *Pool) whyNoHealthCheck(own route.Policy, routes []route.Route) error {
	h := own.AsTenantOf(p.Defaults.Route).Health
	if h.Kind != route.CheckUDP {
		h.Send, h.Expect = own.Health.Send, own.Health.Expect // the pool's are for its own check
	}
	switch {
	case p.Defaults.Route.Health.Kind == route.NoCheck && own.Health.Kind != route.NoCheck:
		return fmt.Errorf("pool %q allows no health checks", p.Name)
	case h.Kind == route.NoCheck:
	case h.Validate() != nil:
		return h.Validate()
	case h.Port == 0 && !slices.ContainsFunc(routes, func(r route.Route) bool { return r.Protocol == h.Protocol() }):
		return errors.New("the server has no " + h.Protocol().Upper() + " port for players, so the check needs health-port")
	}
	return nil
}
