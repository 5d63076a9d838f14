package check

import (
	"context"
	"net/netip"
	"time"
)

// explainBans replaces the finding for an unanswered probe if an edge has banned its source. Behind NAT
// the edges see another address than this machine does, and only the drops can show that a ban covers it.
func explainBans(ctx context.Context, f Finding, p probeResult, edges []edge) Finding {
	if f.Result == Passed || p.answered || !p.from.IsValid() {
		return f
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	source := p.from.Addr().Unmap().WithZone("")
	for _, e := range edges {
		if e.err != nil || e.status.Bans == 0 {
			continue
		}
		if bans, _ := e.client.Bans(ctx, netip.PrefixFrom(source, source.BitLen())); len(bans) > 0 { // an edge that refuses to list them leaves the drops
			return unknown("%s, and this machine is in %s, which is banned until %s", p.outcome(), bans[0].Network, bans[0].Until.Format(time.RFC3339)).
				fix("check from another machine, or lift the ban: relay unban %s", bans[0].Network)
		}
		break // one edge is enough, since an install's have the same bans
	}
	return f
}
