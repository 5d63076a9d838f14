package controller

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"gameserver.relay/relay/internal/controller/event"
	"gameserver.relay/relay/internal/controller/expose"
	"gameserver.relay/relay/internal/controller/publish"
	"gameserver.relay/relay/internal/discovery"
)

// outbound is what the controller knows about the servers that send from their public ports.
type outbound struct {
	sources atomic.Pointer[[]netip.Addr] // the public addresses that any edge can send from
	servers sync.Map                     // has the discovery.Key of each

	noSource, noCapture timers
}

// SetOutboundSources tells the controller which public addresses any edge can send from. It keeps the slice.
func (c *Controller) SetOutboundSources(sources []netip.Addr) {
	if old := c.outbound.sources.Swap(&sources); !slices.Equal(*old, sources) {
		for key := range c.outbound.servers.Range {
			c.env.ReconcileQueue.Add(key.(discovery.Key))
		}
	}
}

// checkSources warns if no edge can send from a public port. Players reach the server all the same.
func (c *Controller) checkSources(s *expose.Snapshot, e *expose.Exposure) error {
	if len(e.Outbound) == 0 {
		c.outbound.servers.Delete(s.Key)
	} else {
		c.outbound.servers.Store(s.Key, nil) // before the sources are read, so that no change to them is missed
	}
	sources := *c.outbound.sources.Load()
	i := slices.IndexFunc(e.Outbound, func(p publish.PublicPort) bool {
		return p.Addresses != nil && !slices.ContainsFunc(publish.IPs(p.Addresses), func(ip netip.Addr) bool { return slices.Contains(sources, ip) })
	})
	if !c.outlasts(s.Key, c.outbound.noSource.observe(s.Key, i >= 0 && !e.Unrouted), unavailableGrace) {
		return nil
	}
	return event.Warn(event.ReasonOutboundUnavailable, noSource(e.Outbound[i].Addresses))
}

func noSource(addresses []string) error {
	const consequence = "so the game can't send to outside hosts"
	if list := strings.Join(addresses, ", "); publish.IPs(addresses) == nil {
		return fmt.Errorf("the server is published only by name, at %.500s, %s: its pool needs a public IP address that an edge's host has", list, consequence)
	}
	return fmt.Errorf("no connected edge can send from %.500s, %s: that needs an edge on the host network of a node that has the address, and a Pod behind kube-proxy can't do it",
		strings.Trim(fmt.Sprint(publish.IPs(addresses)), "[]"), consequence)
}

// awaitCapture holds back a server's first publication until its agent captures what the game sends, or for unavailableGrace.
// A game may register with a master server as soon as it has its endpoint, and would be listed at the cluster's egress address.
func (c *Controller) awaitCapture(s *expose.Snapshot, e *expose.Exposure) {
	waiting := e.UsesAgent && !e.Unrouted && s.Pod.Runs(s.Server.UID) && s.Server.Published.Endpoint == "" &&
		slices.ContainsFunc(e.Outbound, func(p publish.PublicPort) bool { return publish.IPs(p.Addresses) != nil }) &&
		!c.env.Agents.Capturing(s.Pod.Placement.Node, string(s.Pod.UID))
	if age := c.outbound.noCapture.observe(s.Key, waiting); waiting {
		e.Unrouted = !c.outlasts(s.Key, age, unavailableGrace)
	}
}
