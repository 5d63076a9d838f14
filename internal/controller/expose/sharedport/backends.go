package sharedport

import (
	"cmp"
	"context"
	"net/netip"
	"slices"

	"gameserver.relay/relay/internal/controller/expose"
	"gameserver.relay/relay/internal/controller/publish"
	"gameserver.relay/relay/internal/controller/spec"
	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// During a rollout the members of a group may have different numbers for one port. Each
// is sent players at its own number, as by a Service whose targetPort is a name.

// backends returns the addresses of the members that take new sessions on a port, and of those that don't.
func (g *groupStrategy) backends(s *expose.Snapshot, b spec.Binding) (ready, draining []netip.AddrPort) {
	bindings := bindingsIn(s, b.Pool)
	for _, m := range s.Members {
		target, eligible := memberTarget(m, b, bindings)
		isolated := b.Policy.Isolated
		if m.Pool != nil {
			isolated = m.Pool.Defaults.Policy.Isolated
		}
		switch addresses := b.Policy.Backends(m.Pod, target); {
		case spec.BoolOption(m.Server, "isolated", isolated) || len(ready)+len(draining)+len(addresses) > route.MaxBackends:
		case m.Pod.Ready && eligible && g.answers(s, b, m):
			ready = append(ready, addresses...)
		default:
			draining = append(draining, addresses...)
		}
	}
	return ready, draining
}

func bindingsIn(s *expose.Snapshot, pool string) (bindings []spec.Binding) {
	for _, a := range s.Allocations {
		if a.Pool == pool {
			bindings = append(bindings, a.Binding)
		}
	}
	return bindings
}

// memberTarget returns a member's number for one of its group's bindings, and whether it has asked for players there.
func memberTarget(m expose.Member, b spec.Binding, bindings []spec.Binding) (port uint16, eligible bool) {
	if m.Ports != nil {
		port = podPorts(bindings, m.Ports)[b.Port]
	} else if i := slices.IndexFunc(m.Server.Ports, func(p discovery.Port) bool { return sameName(b, p) }); i >= 0 {
		port = m.Server.Ports[i].Number
	}
	switch {
	case m.Server.Pool != b.Pool:
	case m.Pool == nil:
		eligible = true
	case m.Ports == nil: // invalid options neither add a Pod nor remove one
		eligible = slices.Contains(publish.Ports(m.Server), b.Port)
	default:
		eligible = port != 0
	}
	return cmp.Or(port, b.Target), eligible
}

// podPorts returns, by public port, the number among a Pod's ports that each binding leads to. It pairs
// by name, then by number. One binding and one port that are left over are a pair too, unless
// there are other ports and these two have different names.
func podPorts(bindings []spec.Binding, ports []discovery.Port) map[uint16]uint16 {
	paired, single := map[uint16]uint16{}, len(bindings) == 1
	bindings, ports = slices.Clone(bindings), slices.Clone(ports)
	pairBy := func(same func(spec.Binding, discovery.Port) bool) {
		bindings = slices.DeleteFunc(bindings, func(b spec.Binding) bool {
			i := slices.IndexFunc(ports, func(p discovery.Port) bool { return same(b, p) })
			if i >= 0 {
				paired[b.Port] = ports[i].Number
				ports = slices.DeleteFunc(ports, func(p discovery.Port) bool { return p.Number == paired[b.Port] })
			}
			return i >= 0
		})
	}
	pairBy(sameName)
	pairBy(func(b spec.Binding, p discovery.Port) bool { return b.Target == p.Number })
	if len(bindings) == 1 && len(spec.Targets(ports)) == 1 {
		pairBy(func(b spec.Binding, p discovery.Port) bool {
			return sameProtocol(b, p) && (single || b.Policy.PortName == "" || spec.DeclaredName(ports, p.Number) == "")
		})
	}
	return paired
}

func sameName(b spec.Binding, p discovery.Port) bool {
	return b.Policy.PortName != "" && b.Policy.PortName == p.Name && sameProtocol(b, p)
}

func sameProtocol(b spec.Binding, p discovery.Port) bool {
	return int(p.Protocol) < len(b.Protocols) && b.Protocols[p.Protocol]
}

// retarget points a group's allocations at the new numbers of its ports, so that the
// group keeps its public ports. It returns the public ports that pair with none of them.
func (g *groupStrategy) retarget(ctx context.Context, s *expose.Snapshot, ports []discovery.Port) (unpaired []uint16, err error) {
	paired := podPorts(bindingsIn(s, s.Pool.Name), ports)
	for _, a := range s.Allocations {
		if target := paired[a.Port]; target == 0 {
			unpaired = append(unpaired, a.Port)
		} else if target != a.Target {
			a.Policy.FirstTarget = cmp.Or(a.Policy.FirstTarget, a.Target)
			a.Policy.PortName, a.Target = spec.DeclaredName(ports, target), target
			if _, err := g.env.RelayPorts.Save(ctx, a); err != nil {
				return nil, err
			}
		}
	}
	return unpaired, nil
}
