package controller

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"gameserver.relay/relay/internal/discovery"
)

// lossPolicy is what becomes of a server whose load balancer has lost its address.
type lossPolicy uint8

const (
	repopulate lossPolicy = iota
	deallocate
	deleteServer
)

// deleteInterval keeps one outage of a provider from taking a whole fleet before anyone can step in.
const deleteInterval = 6 * time.Second

// losses is since when servers have been without an address. A new leader starts the time again.
type losses struct {
	since     sync.Map // discovery.Key to time.Time
	deletions *rate.Limiter
}

func newLosses() *losses { return &losses{deletions: rate.NewLimiter(rate.Every(deleteInterval), 1)} }

func (l *losses) forget(key discovery.Key) { l.since.Delete(key) }

// hasLostAddress reports whether a server has had an address, and now has none.
func (c *Controller) hasLostAddress(v view, o *offer) bool {
	if o.options.dedicated {
		service := c.dedicated.of(v)
		return service.addresses == nil && c.dedicated.hadAddress(v, service)
	}
	published := publishedPorts(v.server)
	return slices.ContainsFunc(o.doors, func(d door) bool { return d.addresses == nil && slices.Contains(published, d.port) })
}

// bearLoss waits out the grace time, in which the address may come back, and then applies the policy.
func (c *Controller) bearLoss(ctx context.Context, v view, o *offer) error {
	s := v.server
	since, _ := c.losses.since.LoadOrStore(v.key, time.Now())
	left := v.pool.AddressGrace - time.Since(since.(time.Time))
	if left > 0 && !isolates(s) {
		c.queue.AddAfter(v.key, left)
		return nil
	}
	if s.Published.Ready != "" { // which comes first, so that nobody is sent to it meanwhile
		err := c.publisher.withdraw(ctx, s)
		if err == nil {
			c.problems.tell(s, corev1.EventTypeWarning, ReasonAddressLost, "the load balancer has lost its address, so the server is withdrawn until it has one")
		}
		return err
	}
	switch {
	case !o.options.dedicated:
	case left > 0:
		c.queue.AddAfter(v.key, left)
	case o.options.onAddressLoss == deallocate && s.Kind == discovery.GameServer && s.Phase == discovery.Allocated:
		return c.deallocate(ctx, s)
	case o.options.onAddressLoss == deleteServer && v.pool.Dedicated != nil && v.pool.Dedicated.AllowDelete:
		return c.delete(ctx, s)
	}
	return nil
}

// endLoss is for a server that has an address, and tells if its dedicated Service was without one.
func (c *Controller) endLoss(v view, o *offer) {
	if _, lost := c.losses.since.LoadAndDelete(v.key); lost && o.options.dedicated {
		c.problems.tell(v.server, corev1.EventTypeNormal, ReasonAddressAssigned, "the dedicated Service has an address again: "+strings.Join(o.doors[0].addresses, ", "))
	}
}

// deallocate asks Agones to make a server Ready again. That doesn't reset the game, so the mark tells it to.
func (c *Controller) deallocate(ctx context.Context, s *discovery.Server) error {
	err := c.publisher.write(ctx, s, types.MergePatchType, object{
		"metadata": object{"resourceVersion": s.Version, "annotations": object{discovery.DeallocatedAnnotation: time.Now().UTC().Format(time.RFC3339)}},
		"status":   object{"state": "RequestReady"},
	})
	if err != nil {
		return fmt.Errorf("deallocate the server: %w", err)
	}
	c.problems.tell(s, corev1.EventTypeWarning, ReasonDeallocated, "the load balancer has lost its address, so the server is returned to Ready")
	return nil
}

func (c *Controller) delete(ctx context.Context, s *discovery.Server) error {
	if !c.losses.deletions.Allow() {
		c.queue.AddAfter(s.Key, time.Second)
		return nil
	}
	options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &s.UID}}
	if err := c.options.Dynamic.Resource(s.Kind.Resource).Namespace(s.Namespace).Delete(ctx, s.Name, options); err != nil {
		return ignoreNotFound(fmt.Errorf("delete the server: %w", err))
	}
	c.problems.tell(s, corev1.EventTypeWarning, ReasonDeleted, "the load balancer has lost its address, so the server is deleted")
	return nil
}

// noteLostAddresses tells of those that a server is about to stop publishing, if it keeps others.
func (c *Controller) noteLostAddresses(v view, o *offer) {
	keeps, lost := false, map[string]bool{}
	for _, e := range publishedEndpoints(v.server) {
		if slices.Contains(o.doors[0].addresses, e.Address) {
			keeps = true
		} else if !strings.ContainsFunc(e.Address, unicode.IsControl) { // anyone may have written it
			lost[e.Address] = true
		}
	}
	if keeps && len(lost) > 0 {
		c.problems.tell(v.server, corev1.EventTypeWarning, ReasonAddressLost, fmt.Sprintf("%.500s is lost and withdrawn, and the other addresses stay", strings.Join(slices.Sorted(maps.Keys(lost)), ", ")))
	}
}
