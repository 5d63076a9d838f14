package spec

import (
	"cmp"
	"errors"
	"fmt"

	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// Trim clears the options that can't apply to a route, since a pool's defaults are for all of its
// routes. An edge that doesn't know those options can then still take players on this one.
func Trim(r route.Route) route.Route {
	p := &r.Policy
	p.Health = healthCheckOf(&r)
	if p.TCPPath != 0 && (r.Protocol != route.TCP || r.CheckKernelTCP() != nil) {
		p.TCPPath = 0
	}
	if !p.Outbound.On() || checkOutbound(&r) != nil || p.Tenant.Outbound != (route.Destinations{}) && p.OutboundNetworks().Empty() {
		r = WithoutOutbound(r)
	}
	return r
}

// WithoutOutbound returns a route on which the game can't send to strangers.
func WithoutOutbound(r route.Route) route.Route {
	r.Public, r.Policy.OutboundRate = nil, 0
	r.Policy.Outbound, r.Policy.Tenant.Outbound = route.Destinations{}, route.Destinations{}
	return r
}

func checkOutbound(r *route.Route) error {
	switch {
	case r.Protocol != route.UDP:
		return errors.New("it is for UDP, and the server has no such port")
	case r.Kind != route.Plain || r.Policy.Balance != 0:
		return errors.New("it needs a port of the server's own, or the answers could go to another server")
	case !r.Policy.Sidecar.On():
		return errors.New("it needs the option agent or sidecar")
	}
	return nil
}

// IgnoredOption says which of a server's own route options doesn't have the effect that it asks for, and why.
func (p *Pool) IgnoredOption(o *Options, ports []discovery.Port) error {
	if err := p.ignoredHealthCheck(o, ports); err != nil {
		return err
	}
	own := o.Route
	if own.TCPPath != route.Kernel && !own.Outbound.On() && own.OutboundRate == 0 {
		return nil
	}
	r := route.Route{Key: route.Key{Protocol: route.TCP}, Kind: p.Kind, Policy: own.AsTenantOf(p.Defaults.Route)}
	if hasProtocol(ports, route.UDP) {
		r.Protocol = route.UDP
	}
	if o.Policy.Agent {
		r.Policy.Sidecar = route.DefaultSidecar
	}
	if r.Policy.Balance = 0; o.Shared != "" {
		r.Policy.Balance = route.RoundRobin
	}
	tcpErr, outboundErr := r.CheckKernelTCP(), checkOutbound(&r)
	if !hasProtocol(ports, route.TCP) {
		tcpErr = errors.New("the server has no TCP port")
	}
	if !p.Defaults.Route.Outbound.On() {
		outboundErr = cmp.Or(outboundErr, fmt.Errorf("pool %q allows no outbound traffic", p.Name))
	}
	switch {
	case own.TCPPath == route.Kernel && tcpErr != nil:
		return fmt.Errorf("annotation %stcp-path has no effect: %w", discovery.Prefix, tcpErr)
	case own.Outbound.On() && outboundErr != nil:
		return fmt.Errorf("annotation %soutbound has no effect: %w", discovery.Prefix, outboundErr)
	case own.OutboundRate != 0 && outboundErr != nil:
		return fmt.Errorf("annotation %soutbound-rate has no effect: %w", discovery.Prefix, outboundErr)
	case own.Outbound.Exceeds(p.Defaults.Route.Outbound):
		return fmt.Errorf("annotation %soutbound has addresses that pool %q doesn't list, so it counts as %.500s", discovery.Prefix, p.Name, r.Policy.Flatten().Outbound)
	}
	return nil
}
