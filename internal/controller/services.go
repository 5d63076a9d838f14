package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// serviceRetry is how often the Services are looked at while one is waiting to
// shrink, or a write has failed.
const serviceRetry = 2 * time.Second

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
		for _, key := range append(c.ledger.servers(), c.lodgers.keys()...) {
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

// ServiceCounts reports how many of each pool's Services have an address, and how many don't.
func (c *Controller) ServiceCounts(report func(pool, state string, services int)) {
	all := c.services.all()
	for name := range c.pools {
		ready := len(c.services.fronts(name))
		report(name, "ready", ready)
		report(name, "pending", max(len(all[name])-ready, 0))
	}
}

// keepServices makes the Services match the pools, until ctx ends.
func (c *Controller) keepServices(ctx context.Context) {
	var lastErr string
	for {
		var retry <-chan time.Time
		draining, err := c.syncServices(ctx)
		if draining || err != nil {
			retry = time.After(serviceRetry)
		}
		if text := fmt.Sprint(err); text != lastErr && ctx.Err() == nil {
			if lastErr = text; err != nil {
				c.options.Log.Error("can't bring the Services in line, and will keep trying", "error", err)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-c.services.changed:
		case <-retry:
		}
	}
}

func (c *Controller) syncServices(ctx context.Context) (draining bool, err error) {
	all := c.services.all()
	names := slices.AppendSeq(slices.Collect(maps.Keys(all)), maps.Keys(c.pools))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		pool := cmp.Or(c.pools[name], &Pool{Name: name}) // one that has been removed has shrunk to nothing
		l := layOut(c.options.Name, pool, all[name], func(ports, except route.PortRange) bool { return c.ledger.inUse(name, ports, except) })
		draining = draining || l.draining
		if l.unplaced > 0 {
			err = errors.Join(err, fmt.Errorf("pool %q has its limit of %d Services, so %d of its ports can't be used", name, pool.Service.MaxServices, l.unplaced))
		}
		for _, service := range slices.Sorted(maps.Keys(l.ports)) {
			err = errors.Join(err, c.syncService(ctx, pool, service, l.ports[service]))
		}
	}
	return draining, err
}

func (c *Controller) syncService(ctx context.Context, pool *Pool, name string, ports route.PortRange) error {
	ctx, cancel := context.WithTimeout(ctx, reconcileTimeout)
	defer cancel()
	client := c.options.Core.Services(c.options.Namespace)
	if ports.Len() == 0 {
		if err := client.Delete(ctx, name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("delete Service %s: %w", name, err)
		}
		c.options.Log.Info("Service deleted", "service", name)
		return nil
	}
	if pool.Ports.Len() == 0 || len(pool.Addresses) > 0 {
		return nil // it is only draining, and its settings are gone
	}
	have, class := c.services.informer.Get(discovery.Key{Namespace: c.options.Namespace, Name: name}), pool.Service.Class
	if have.name != "" && have.class != class {
		c.options.Log.Warn("a Service's class can't be changed: delete it to get a new load balancer", "service", name, "class", have.class)
		class = have.class
	}
	want := wantService(&c.options, pool, name, class, ports)
	if have.applied == digestOf(want) {
		return nil
	}
	if _, err := client.Apply(ctx, want, metav1.ApplyOptions{FieldManager: fieldManager, Force: true}); err != nil {
		return fmt.Errorf("apply Service %s: %w", name, err)
	}
	c.options.Log.Info("Service applied", "service", name, "ports", ports.String())
	return nil
}
