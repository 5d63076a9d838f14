package check

import (
	"slices"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/controller/event"
)

// The options here can fail without keeping a player out, so their faults are warnings.

// warnOfTCPPath names the first edge that splices a route which asks for the kernel.
func warnOfTCPPath(f Finding, edges []edge) Finding {
	for _, e := range edges {
		if i := slices.IndexFunc(e.routes, func(r api.Route) bool { return r.PathReason != "" }); i >= 0 {
			return f.warn("%s splices tcp/%d, though it has tcp-path: kernel, so those connections end with that edge: %s", e.client.Name, e.routes[i].Port, e.routes[i].PathReason)
		}
	}
	return f
}

// warnOfOutbound warns unless some edge sends the game's outbound traffic. The others needn't, since a
// floating address is on one node at a time.
func (c *checker) warnOfOutbound(f Finding, edges []edge) Finding {
	const consequence = "its outbound traffic doesn't leave from its public address, so a master server lists the wrong one"
	var able, refusal string
	for _, e := range edges {
		for _, r := range e.routes {
			switch o := r.Outbound; {
			case o == nil:
			case o.Error != "":
				refusal = "on " + e.client.Name + ": " + o.Error
			case o.Accepted:
				return f.note("its outbound traffic leaves through %s", e.client.Name)
			default:
				able = e.client.Name
			}
		}
	}
	e, unavailable := c.lastWarning(event.ReasonOutboundUnavailable)
	switch {
	case able != "":
		return f.warn("%s: %s can send it, but the agent or sidecar hasn't agreed; see that it runs, that the edges reach its UDP port, and that a sidecar has NET_RAW and isn't of version 0.2.0", consequence, able)
	case refusal != "":
		return f.warn("%s: %s; an edge must own that address, as with edge.hostNetwork", consequence, refusal)
	case unavailable && c.mayHaveOption("outbound"):
		return f.warn("%s: %s", consequence, formatEvent(e))
	}
	return f
}
