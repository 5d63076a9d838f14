package spec

import (
	"errors"
	"fmt"
	"slices"

	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// DropUnusableOptions clears the options that can't apply to a route, since a pool's defaults are for all
// of its routes. An edge that doesn't know those options can then still take players on this one.
func DropUnusableOptions(r *route.Route) {
	p := &r.Policy
	p.Health = healthCheckOf(r)
	if !r.EndsTLS() {
		p.ALPN = ""
	}
	if p.TCPPath != 0 && (r.Protocol != route.TCP || r.CheckKernelTCP() != nil) {
		p.TCPPath = 0
	}
	if !p.Outbound.On() || r.CheckOutbound() != nil || p.Tenant.Outbound != (route.Destinations{}) && p.OutboundNetworks().Empty() {
		DropOutbound(r)
	}
}

// DropOutbound clears the options that let a route's game send to outside hosts.
func DropOutbound(r *route.Route) {
	r.Public, r.Policy.OutboundRate = nil, 0
	r.Policy.Outbound, r.Policy.Tenant.Outbound = route.Destinations{}, route.Destinations{}
}

// IgnoredOption says which of a server's own route options doesn't have the effect that it asks for on its routes, and why.
func (p *Pool) IgnoredOption(own route.Policy, routes []route.Route) error {
	var name string
	var err error
	if own.Health != (route.HealthCheck{}) {
		name, err = route.HealthPrefix+"*", p.whyNoHealthCheck(own, routes)
	}
	if err == nil && own.TCPPath == route.Kernel {
		name, err = "tcp-path", p.whyNoKernelTCP(routes)
	}
	if err == nil && own.ALPN.Protocols() != nil {
		name, err = "tls-alpn", p.whyNoALPN(own.ALPN, routes)
	}
	if err == nil && own.Outbound.On() {
		name, err = "outbound", p.whyNoOutbound(routes)
	}
	if err == nil && own.OutboundRate != 0 {
		name, err = "outbound-rate", p.whyNoOutbound(routes)
	}
	switch {
	case err != nil:
		return fmt.Errorf("annotation %s%s has no effect: %w", discovery.Prefix, name, err)
	case own.Outbound.On() && own.Outbound.Exceeds(p.Defaults.Route.Outbound):
		return fmt.Errorf("annotation %soutbound has addresses that pool %q doesn't list, so it counts as %.500s",
			discovery.Prefix, p.Name, own.AsTenantOf(p.Defaults.Route).Flatten().Outbound)
	}
	return nil
}

func (p *Pool) whyNoKernelTCP(routes []route.Route) error {
	i := slices.IndexFunc(routes, func(r route.Route) bool { return r.Protocol == route.TCP })
	switch {
	case i < 0:
		return errors.New("the server has no TCP port")
	case p.Defaults.Route.TCPPath == route.Splice:
		return fmt.Errorf("pool %q allows only splice", p.Name)
	}
	return routes[i].CheckKernelTCP()
}

func (p *Pool) whyNoOutbound(routes []route.Route) error {
	i := slices.IndexFunc(routes, func(r route.Route) bool { return r.Protocol == route.UDP })
	switch {
	case i < 0:
		return errors.New("the server has no UDP port")
	case !p.Defaults.Route.Outbound.On():
		return fmt.Errorf("pool %q allows no outbound traffic", p.Name)
	}
	return routes[i].CheckOutbound()
}
