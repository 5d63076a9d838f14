package controller

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	corev1 "k8s.io/api/core/v1"

	"gameserver.relay/relay/internal/controller/event"
	"gameserver.relay/relay/internal/controller/expose"
	"gameserver.relay/relay/internal/controller/publish"
	"gameserver.relay/relay/internal/controller/spec"
)

// addressLost reports whether a server has had an address, and now has none.
func addressLost(s *expose.Snapshot, e *expose.Exposure) bool {
	if e.OwnAddress != nil {
		return e.OwnAddress.Lost
	}
	published := publish.Ports(s.Server)
	return slices.ContainsFunc(e.Reachable, func(p publish.PublicPort) bool { return p.Addresses == nil && slices.Contains(published, p.Port) })
}

// handleAddressLoss waits for the pool's grace period, in which the address may come back. It then withdraws
// the server, so that no player is sent there, and only after that applies the option on-address-loss.
func (c *Controller) handleAddressLoss(ctx context.Context, s *expose.Snapshot, e *expose.Exposure) error {
	since, _ := c.lostSince.LoadOrStore(s.Key, time.Now())
	grace := s.Pool.AddressGrace - time.Since(since.(time.Time))
	switch {
	case s.Server.Published.Ready+s.Server.Published.Endpoint != "" && (grace <= 0 || spec.Isolated(s.Server)):
		if err := c.env.Publisher.Withdraw(ctx, s.Server); err != nil {
			return err
		}
		c.env.Events.Record(s.Server, corev1.EventTypeWarning, event.ReasonAddressLost, "the load balancer has lost its address, so the server is withdrawn until it has one")
	case grace > 0:
		c.env.ReconcileQueue.AddAfter(s.Key, grace)
	case e.OwnAddress != nil:
		return e.OwnAddress.OnLoss(ctx)
	}
	return nil
}

// reportAddressChanges is for a server that is about to be published. It records
// an Event if its own address is back, or if it loses some of several addresses.
func (c *Controller) reportAddressChanges(s *expose.Snapshot, e *expose.Exposure) {
	addresses := e.Public[0].Addresses
	if _, wasLost := c.lostSince.LoadAndDelete(s.Key); wasLost && e.OwnAddress != nil {
		c.env.Events.Record(s.Server, corev1.EventTypeNormal, event.ReasonAddressAssigned, "the dedicated Service has an address again: "+strings.Join(addresses, ", "))
	}
	keepsAny, lost := false, map[string]bool{}
	for _, endpoint := range publish.Endpoints(s.Server) {
		if slices.Contains(addresses, endpoint.Address) {
			keepsAny = true
		} else if !strings.ContainsFunc(endpoint.Address, unicode.IsControl) { // a tenant may have written it
			lost[endpoint.Address] = true
		}
	}
	if keepsAny && len(lost) > 0 {
		message := fmt.Sprintf("%.500s is lost and withdrawn, and the other addresses stay", strings.Join(slices.Sorted(maps.Keys(lost)), ", "))
		c.env.Events.Record(s.Server, corev1.EventTypeWarning, event.ReasonAddressLost, message)
	}
}
