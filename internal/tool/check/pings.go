package check

import (
	"context"
	"net/netip"
	"slices"

	"gameserver.relay/relay/internal/admin/api"
)

// warnOfPings reads the edges' routine pings of the server's backends. They keep no player out, so
// a failure to read them is ignored, and so is an edge of 0.2.0, which has none.
func warnOfPings(ctx context.Context, f Finding, edges []edge) Finding {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	for _, e := range edges {
		if e.err != nil || !slices.ContainsFunc(e.routes, func(r api.Route) bool { return r.Sessions > 0 }) {
			continue
		}
		latency, _ := e.client.Latency(ctx, "")
		for _, p := range latency.Pings {
			if problem := p.Problem(e.client.Name); problem != "" && e.hasBackend(p.Address) {
				return f.warn("%s", problem) // every edge tends to say the same, and relay status lists them all
			}
		}
	}
	return f
}

func (e edge) hasBackend(addr netip.Addr) bool {
	return slices.ContainsFunc(e.routes, func(r api.Route) bool {
		return slices.ContainsFunc(slices.Concat(r.Backends, r.Draining), func(b netip.AddrPort) bool { return b.Addr().Unmap() == addr })
	})
}
