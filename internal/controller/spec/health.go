package spec

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gameserver.relay/relay/internal/discovery"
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

// ignoredHealthCheck says why a server's own health options have no effect.
func (p *Pool) ignoredHealthCheck(o *Options, ports []discovery.Port) (err error) {
	own := o.Route.Health
	h := o.Route.AsTenantOf(p.Defaults.Route).Health
	if h.Kind != route.CheckUDP {
		h.Send, h.Expect = own.Send, own.Expect // the pool's are for its own check
	}
	switch {
	case own == route.HealthCheck{} || h.Kind == route.NoCheck:
	case h.Validate() != nil:
		err = h.Validate()
	case h.Port == 0 && !hasProtocol(ports, h.Protocol()):
		err = errors.New("the server has no " + h.Protocol().Upper() + " port for players, so the check needs health-port")
	}
	if err != nil {
		return fmt.Errorf("an annotation %s%s* has no effect: %w", discovery.Prefix, route.HealthPrefix, err)
	}
	return nil
}
