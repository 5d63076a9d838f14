package ownports

import (
	"context"
	"errors"
	"syscall"
	"time"

	"gameserver.relay/relay/internal/controller/alloc"
	"gameserver.relay/relay/internal/controller/event"
	"gameserver.relay/relay/internal/controller/expose"
	"gameserver.relay/relay/internal/controller/publish"
	"gameserver.relay/relay/internal/controller/spec"
	"gameserver.relay/relay/internal/route"
)

// allocateRetry is how often a server that is waiting for a port tries again. That costs no API call.
const allocateRetry = 500 * time.Millisecond

// Allocate reserves and stores a public port for each of the desired ports, or for none. It moves away
// from the ports in avoid if there are others. policy returns what to store for a target, given its port's current record.
// A new server gets no port until its certificates are there.
func (st *Strategy) Allocate(ctx context.Context, s *expose.Snapshot, e *expose.Exposure, avoid []uint16,
	policy func(current alloc.Allocation, target uint16) spec.Policy,
) error {
	secrets, ok := st.env.NextSecrets(s, tcpBinding(s), e.Desired.Secrets())
	if !ok {
		return nil // the server is queued when a Secret changes
	}
	r := &alloc.Request{
		Pool: s.Pool, Blocks: st.env.Services.Blocks(s.Pool.Name), Owner: spec.OwnerOf(s.Server), Now: time.Now(),
		Targets: spec.Targets(e.Desired.Ports), Requested: e.Desired.Requested, Published: publish.Ports(s.Server), Avoid: avoid,
	}
	allocations, err := st.env.Allocator.Reserve(r)
	if err != nil && r.Avoid != nil {
		r.Avoid = nil
		allocations, err = st.env.Allocator.Reserve(r)
	}
	if err != nil {
		st.env.ReconcileQueue.AddAfter(s.Key, allocateRetry)
		return err
	}
	defer st.env.Allocator.Unreserve(allocations)

	for i, a := range allocations {
		b := spec.Binding{Port: a.Port, Pool: s.Pool.Name, Owner: r.Owner, Target: r.Targets[i], Policy: policy(a, r.Targets[i])}
		for _, p := range e.Desired.Ports {
			if p.Number == b.Target {
				b.Protocols[p.Protocol] = true
			}
		}
		if b.Policy.Secrets = ""; b.Protocols[route.TCP] {
			b.Policy.Secrets = secrets
		}
		if a.Binding == b && a.State == alloc.Claimed && a.Stored {
			continue
		}
		if a.State != alloc.Claimed || a.Owner != r.Owner {
			a.State, a.Since = alloc.Claimed, r.Now
		}
		a.Binding = b
		if allocations[i], err = st.env.RelayPorts.Save(ctx, a); err != nil {
			return err
		}
	}
	e.Ports, e.Public, e.Allocations = e.Desired.Ports, st.publicPorts(s, allocations), allocations
	return nil
}

// tcpBinding returns one of the server's bindings that carry TCP, or the zero value.
func tcpBinding(s *expose.Snapshot) spec.Binding {
	for _, a := range s.Allocations {
		if s.Is(a.Owner) && a.State == alloc.Claimed && a.Protocols[route.TCP] {
			return a.Binding
		}
	}
	return spec.Binding{}
}

// unbindable returns the server's ports that another process on an edge has held for too long. A server that
// may ever have had players stays where it is, because an edge that we can't see may be carrying them.
func (st *Strategy) unbindable(s *expose.Snapshot) (ports []uint16) {
	if st.env.MayHavePlayers(s) || st.env.Events.WarningAge(s.Key, event.ReasonPortUnavailable) < expose.BindGrace {
		return nil
	}
	for _, a := range s.Allocations {
		if errors.Is(st.env.RouteErr(Listeners(s, a)), syscall.EADDRINUSE) {
			ports = append(ports, a.Port)
		}
	}
	return ports
}
