package controller

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"gameserver.relay/relay/internal/discovery"
)

// dedicate gives a server the Service that it asks for. have is its present one.
func (c *Controller) dedicate(ctx context.Context, v view, options *ServerOptions, ports []discovery.Port, have dedicatedService) error {
	if err := v.pool.checkDedicated(v.server, options); err != nil {
		return &problem{ReasonBadOption, err}
	}
	if have.deleting || c.dedicated.get(v.key).serverUID != have.serverUID {
		return nil // there will be news when that one has gone
	}
	want := c.wantDedicated(v, options, ports, have)
	if have.applied != digestOf(want) {
		// A Service that isn't ours would be taken over, but only a tenant could have given one this name.
		if _, err := c.options.Core.Services(v.key.Namespace).Apply(ctx, want, metav1.ApplyOptions{FieldManager: fieldManager, Force: true}); err != nil {
			return fmt.Errorf("apply Service %s: %w", *want.Name, err)
		}
		if have.addresses != nil && !have.hadAddress {
			c.problems.tell(v.server, corev1.EventTypeNormal, ReasonAddressAssigned, "the dedicated Service has the address "+strings.Join(have.addresses, ", "))
		}
	}
	if wanted := cmp.Or(options.service.Class, v.pool.Dedicated.Service.Class); have.name != "" && have.class != wanted {
		advice := "a Service's class can't be changed: delete " + have.name + " to get a new load balancer"
		if options.onAddressLoss != repopulate {
			advice += ", but first set on-address-loss to Repopulate, since that counts as losing the address"
		}
		c.problems.tell(v.server, corev1.EventTypeWarning, ReasonIgnored, advice)
	}
	return nil
}

// isolateDedicated closes the Service of a server that asks for isolation. It changes
// only the selector, so it works even if the rest of what the server asks for is refused.
func (c *Controller) isolateDedicated(ctx context.Context, v view) error {
	if !isolates(v.server) {
		return nil
	}
	s := c.dedicated.of(v)
	if s.name == "" || s.isolated {
		return nil
	}
	body := fmt.Appendf(nil, `{"spec":{"selector":{%q:%q}}}`, isolatedLabel, isolatedValue)
	if _, err := c.options.Core.Services(v.key.Namespace).Patch(ctx, s.name, types.MergePatchType, body, metav1.PatchOptions{FieldManager: fieldManager}); ignoreNotFound(err) != nil {
		return fmt.Errorf("isolate Service %s: %w", s.name, err)
	}
	return nil
}

// tidyDedicated deletes a Service that its server no longer wants. A server that
// is deleted takes its Service with it, but one of the same name needn't wait for that.
func (c *Controller) tidyDedicated(ctx context.Context, v view, o *offer) error {
	s := c.dedicated.get(v.key)
	unwanted := v.server == nil && v.pod.Owner != s.serverUID ||
		v.server != nil && (v.server.UID != s.serverUID || v.server.Pool == "" || o.ports != nil && !o.options.dedicated && !s.publishedBy(v.server))
	if v.server == nil || s.name != "" && unwanted {
		c.dedicated.addressed.Delete(v.key)
	}
	if s.name == "" || s.deleting || !unwanted {
		return nil
	}
	return ignoreNotFound(c.options.Core.Services(v.key.Namespace).Delete(ctx, s.name, metav1.DeleteOptions{}))
}
