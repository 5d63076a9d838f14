// Package dedicated exposes a server by a LoadBalancer Service of its own, with no edge in the path.
package dedicated

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gameserver.relay/relay/internal/controller/event"
	"gameserver.relay/relay/internal/controller/expose"
	"gameserver.relay/relay/internal/controller/k8s"
	"gameserver.relay/relay/internal/controller/publish"
	"gameserver.relay/relay/internal/controller/service"
	"gameserver.relay/relay/internal/controller/spec"
	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// Strategy serves the servers whose option dedicated is true.
type Strategy struct {
	env       *expose.Env
	informers map[string]*discovery.Informer[service.Dedicated] // by namespace; none unless a pool allows dedicated Services
	deletions *rate.Limiter

	// addressed maps a server's key to its UID once it has had an address, in case its Service is deleted.
	addressed sync.Map
}

// Selects takes a server whose option dedicated is true.
func (*Strategy) Selects(_ *expose.Snapshot, o *spec.Options) bool { return o.Dedicated }

// Ports returns all that the options select, whatever their protocols.
func (*Strategy) Ports(s *expose.Snapshot, o *spec.Options) ([]discovery.Port, error) {
	return o.SelectPorts(s.Server.Ports)
}

// Ensure applies the server's Service. The server has its ports once that has an address.
func (st *Strategy) Ensure(ctx context.Context, s *expose.Snapshot, e *expose.Exposure) error {
	o, ports := &e.Desired.Options, e.Desired.Ports
	if err := s.Pool.ValidateDedicated(s.Server, o); err != nil {
		return event.Warn(event.ReasonInvalidOption, err)
	}
	current := st.of(s)
	if current.Deleting || st.byName(s.Key).ServerUID != current.ServerUID {
		return nil // the server is queued when that Service has gone
	}
	firstAddress := current.Addresses != nil && !current.HadAddress
	current.HadAddress = st.hadAddress(s, current)
	// This would take over a Service that isn't ours, but only the tenant could have given one this name.
	applied, err := current.Update(ctx, st.env.Install.Core, current.Desired(st.env.Install, s.Pool, s.Server, o, ports))
	if err != nil {
		return err
	}
	if applied && firstAddress {
		st.env.Events.Record(s.Server, corev1.EventTypeNormal, event.ReasonAddressAssigned, "the dedicated Service has the address "+strings.Join(current.Addresses, ", "))
	}
	if current.Name != "" && current.Class != cmp.Or(o.Service.Class, s.Pool.Dedicated.Service.Class) {
		advice := "a Service's class can't be changed: delete " + current.Name + " to get a new load balancer"
		if o.OnAddressLoss != spec.Repopulate {
			advice += ", but first set on-address-loss to Repopulate, since that counts as losing the address"
		}
		st.env.Events.Record(s.Server, corev1.EventTypeWarning, event.ReasonOptionIgnored, advice)
	}
	missing := func(p discovery.Port) bool { return !slices.Contains(current.Targets, p.Number) }
	if current.Addresses != nil && !slices.ContainsFunc(ports, missing) {
		e.Ports, e.Public = ports, publicPorts(current)
	}
	return nil
}

// Grant has nothing to give.
func (*Strategy) Grant(*expose.Snapshot) {}

// Routes adds none.
func (*Strategy) Routes(*expose.Snapshot, route.Table, route.Table) {}

// UsesAgent is false, since there is no edge in the path.
func (*Strategy) UsesAgent(*expose.Snapshot) bool { return false }

// Sync adds the Service's ports. It also isolates a server that asks for that, which Ensure can't do if its other options are invalid.
func (st *Strategy) Sync(ctx context.Context, s *expose.Snapshot, e *expose.Exposure) error {
	if s.Server == nil || s.Server.Pool == "" {
		e.OptedOut = e.OptedOut || st.byName(s.Key).Name != ""
	}
	d := st.of(s)
	e.Reachable = append(e.Reachable, publicPorts(d)...)
	if e.Desired.Strategy == st {
		e.OwnAddress = &expose.OwnAddress{
			Lost:   d.Addresses == nil && st.hadAddress(s, d),
			OnLoss: func(ctx context.Context) error { return st.onAddressLoss(ctx, s, &e.Desired.Options) },
		}
	}
	if d.Name != "" && !d.Isolated && spec.Isolated(s.Server) {
		return d.Isolate(ctx, st.env.Install.Core)
	}
	return nil
}

// Release deletes a Service that its server no longer wants. The garbage collector deletes
// that of a deleted server, but a new server of the same name needn't wait for that.
func (st *Strategy) Release(ctx context.Context, s *expose.Snapshot, e *expose.Exposure) error {
	d := st.byName(s.Key)
	unwanted := s.Pod.Owner != d.ServerUID
	if s.Server != nil {
		replaced := e.Ports != nil && e.Desired.Strategy != st && !publishes(s.Server, d)
		unwanted = s.Server.UID != d.ServerUID || s.Server.Pool == "" || replaced
	}
	if s.Server == nil || d.Name != "" && unwanted {
		st.addressed.Delete(s.Key)
	}
	if d.Name == "" || d.Deleting || !unwanted {
		return nil
	}
	return k8s.IgnoreNotFound(st.env.Install.Core.Services(s.Key.Namespace).Delete(ctx, d.Name, metav1.DeleteOptions{}))
}

// Targets returns the Service's ports.
func (st *Strategy) Targets(s *expose.Snapshot) []uint16 { return st.of(s).Targets }

func publicPorts(d service.Dedicated) (public []publish.PublicPort) {
	for _, target := range d.Targets {
		public = append(public, publish.PublicPort{Addresses: d.Addresses, Port: target, Target: target})
	}
	return public
}

// publishes reports whether a server still sends players to the Service.
func publishes(s *discovery.Server, d service.Dedicated) bool {
	return slices.ContainsFunc(publish.Endpoints(s), func(e discovery.Endpoint) bool {
		return slices.Contains(d.Addresses, e.Address) && slices.Contains(d.Targets, e.Port)
	})
}
