package admit

import (
	"net/netip"

	"gameserver.relay/relay/internal/forward/meter"
)

const (
	// shareFactor lets one consumer have three quarters of a resource.
	shareFactor = 3

	// lanSessions from one address are a household's or a LAN party's. They may be
	// all the players that a small server has.
	lanSessions = 64

	descriptorsPerConnection = 2
)

// withinShare reports whether a consumer that holds so much of a resource may have
// more. Its limit is a multiple of what is still free, like the dynamic threshold
// of a switch's shared buffer. However many consumers are greedy, some is left for
// the modest ones, and when all are modest they can use all of it.
func withinShare(held, free int64) bool { return held < shareFactor*free }

// checkShares names a resource of which the route or the player's source has its fair share, if any.
func (g *Gate) checkShares(player netip.Addr) meter.Reason {
	process, established := g.Process, g.RouteState.established.Load()
	source, onRoute := process.sourceUsage(player, g.RouteState)
	if process.ManyServers.Load() {
		switch {
		case !withinShare(established, process.MaxSessions-process.established.Load()):
			return meter.SessionLimit
		case onRoute > 0 && !withinShare(onRoute, int64(process.MaxSourceSessions)-int64(source.sessions)):
			return meter.SourceLimit
		}
	}
	// If the route's cap is higher than a source's, one source leaves room anyway.
	if limit := g.maxSessions(); limit <= int64(process.MaxSourceSessions) && onRoute >= lanSessions && !withinShare(onRoute, limit-established) {
		return meter.SourceLimit
	}
	if g.hasSockets() {
		free := process.freeDescriptors()
		if process.ManyServers.Load() && !withinShare(descriptorsPerConnection*established, free) ||
			source.connections >= lanSessions && !withinShare(descriptorsPerConnection*int64(source.connections), free) {
			return meter.DescriptorLimit
		}
	}
	return meter.None
}

// AdmitSocket decides whether a UDP route may take another descriptor and source port.
func (g *Gate) AdmitSocket(freePorts int64) meter.Reason {
	switch held := g.RouteState.Live(); {
	case !g.Process.ManyServers.Load():
	case !withinShare(held, freePorts):
		return meter.SourcePortLimit
	case !withinShare(held, g.Process.freeDescriptors()):
		return meter.DescriptorLimit
	}
	return meter.None
}
