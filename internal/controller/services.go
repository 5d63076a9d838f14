package controller

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"gameserver.relay/relay/internal/discovery"
)

// services is the install's Services, as the cluster has them.
type services struct {
	informer *discovery.Informer[service] // nil if none are managed
	changed  chan struct{}

	mu     sync.Mutex
	byPool map[string][]service // in order of port; replaced, and never modified
}

func (c *Controller) watchServices() *services {
	ss := &services{changed: make(chan struct{}, 1), byPool: map[string][]service{}}
	if !c.options.ManageServices {
		return ss
	}
	ss.informer = discovery.NewInformer(c.options.Core.Services(c.options.Namespace), discovery.Watch[*corev1.Service, service]{
		Resource: "services",
		Selector: installLabel + "=" + c.options.Name,
		Reduce:   func(s *corev1.Service) service { return reduceService(c.options.Name, s) },
		Changed:  c.serviceChanged,
		Log:      c.options.Log,
	})
	return ss
}

func (c *Controller) serviceChanged(_ discovery.Key, s service, deleted bool) {
	if s.pool == "" {
		return
	}
	ss := c.services
	before := ss.fronts(s.pool)
	ss.mu.Lock()
	ss.byPool[s.pool] = slices.DeleteFunc(slices.Clone(ss.byPool[s.pool]), func(old service) bool { return old.name == s.name })
	if !deleted {
		ss.byPool[s.pool] = slices.SortedFunc(slices.Values(append(ss.byPool[s.pool], s)), func(a, b service) int {
			return cmp.Or(cmp.Compare(a.ports.First, b.ports.First), cmp.Compare(a.name, b.name))
		})
	}
	ss.mu.Unlock()

	select {
	case ss.changed <- struct{}{}:
	default:
	}
	if !slices.EqualFunc(before, ss.fronts(s.pool), func(a, b front) bool { return slices.Equal(a.addresses, b.addresses) }) {
		c.options.Log.Info("load balancer addresses changed", "service", s.name, "addresses", s.addresses, "deleted", deleted)
		for _, key := range append(c.ledger.servers(), c.matched.keys()...) {
			c.queue.Add(key)
		}
	}
}

func (ss *services) synced() bool { return ss.informer == nil || ss.informer.Synced() }

func (ss *services) all() map[string][]service {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	return maps.Clone(ss.byPool)
}

// fronts returns those of a pool's Services that have an address.
func (ss *services) fronts(pool string) (fronts []front) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	for _, s := range ss.byPool[pool] {
		if len(s.addresses) > 0 && !s.deleting {
			fronts = append(fronts, s.front)
		}
	}
	return fronts
}
