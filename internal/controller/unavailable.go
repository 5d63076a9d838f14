package controller

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"gameserver.relay/relay/internal/controller/event"
	"gameserver.relay/relay/internal/controller/expose"
	"gameserver.relay/relay/internal/controller/publish"
	"gameserver.relay/relay/internal/discovery"
)

// unavailableGrace is how long a server lacks its agent, or an edge to send from, before
// it gets an Event. It outlasts a restart of either, and their search for a new leader.
const unavailableGrace = 10 * time.Second

// RecheckAgent tells the controller that the agents' Err for a Pod may have changed.
func (c *Controller) RecheckAgent(namespace, name string) {
	c.serverChanged(discovery.Key{Namespace: namespace, Name: name})
}

// SetOutboundSources tells the controller which public addresses any edge can send from. It keeps the slice.
func (c *Controller) SetOutboundSources(sources []netip.Addr) {
	if old := c.outboundSources.Swap(&sources); !slices.Equal(*old, sources) {
		c.addressesChanged()
	}
}

// checkAgent keeps a server from being published until its agent serves it. One
// that is published already stays so, since its agent is probably on its way back.
func (c *Controller) checkAgent(s *expose.Snapshot, e *expose.Exposure) error {
	var err error
	if e.UsesAgent && s.Object != nil && s.Pod.Runs(s.Server.UID) {
		err = c.env.AgentErr(s.Pod)
	}
	if err != nil && (s.Server.Published.Ready != "true" || !publish.Valid(s.Server, e.Reachable)) {
		e.Unrouted = true
	}
	return event.Warn(event.ReasonAgentUnavailable, c.afterGrace(&c.noAgentSince, s.Key, err))
}

// checkOutbound warns if no edge can send from a public port. Players reach the server all the same.
func (c *Controller) checkOutbound(s *expose.Snapshot, e *expose.Exposure) error {
	sources := *c.outboundSources.Load()
	i := slices.IndexFunc(e.Outbound, func(p publish.PublicPort) bool {
		return p.Addresses != nil && !slices.ContainsFunc(publish.IPs(p.Addresses), func(ip netip.Addr) bool { return slices.Contains(sources, ip) })
	})
	var err error
	if i >= 0 && !e.Unrouted {
		err = noOutbound(e.Outbound[i].Addresses)
	}
	return event.Warn(event.ReasonOutboundUnavailable, c.afterGrace(&c.noOutboundSince, s.Key, err))
}

func noOutbound(addresses []string) error {
	const consequence = "so the game can't send to strangers"
	if list := strings.Join(addresses, ", "); publish.IPs(addresses) == nil {
		return fmt.Errorf("the server is published only by name, at %.500s, %s: its pool needs a public IP address that an edge's host has", list, consequence)
	}
	return fmt.Errorf("no connected edge can send from %.500s, %s: that needs an edge on the host network of a node that has the address, and a Pod behind kube-proxy can't do it",
		strings.Trim(fmt.Sprint(publish.IPs(addresses)), "[]"), consequence)
}

// afterGrace returns err once the server has had one for unavailableGrace, and until then nil.
func (c *Controller) afterGrace(since *sync.Map, key discovery.Key, err error) error {
	if err == nil {
		since.Delete(key)
		return nil
	}
	start, _ := since.LoadOrStore(key, time.Now())
	if left := unavailableGrace - time.Since(start.(time.Time)); left > 0 {
		c.env.ReconcileQueue.AddAfter(key, left)
		return nil
	}
	return err
}
