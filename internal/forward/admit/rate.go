package admit

import (
	"hash/maphash"
	"net/netip"
	"sync/atomic"
	"time"
)

// A source is heavy if it has lately taken more than this fraction of a route's session rate.
const heavyFraction = 16

var rateSeed = maphash.MakeSeed()

// sourceRates has a GCRA for each source on each route. Its size is fixed, and
// sources that share a slot count as one.
type sourceRates [1 << 14]atomic.Int64

// rateCharge is the state of the route's limiter, and of the flood budget's, after one
// more session. A limiter that doesn't apply is zero.
type rateCharge struct{ route, flood GCRA }

// checkRate reports whether the session rate admits a player. It counts nothing.
func (g *Gate) checkRate(player netip.AddrPort, now time.Duration) (c rateCharge, ok bool) {
	rate := g.Route.Policy.SessionRate
	if !rate.Limited() {
		return c, true
	}
	c.route = GCRA(g.RouteState.openings.Load()).next(now, rate, time.Second)
	if g.usesFloodBudget() {
		c.flood = GCRA(g.Process.floodOpenings.Load()).next(now, g.Process.floodRate, time.Second)
	}
	return c, g.withinBurst(player, max(c.route, c.flood).ahead(now), now)
}

// chargeRate counts a session. Two workers that do so at once may count as one.
// A source is never charged more than two seconds ahead.
func (g *Gate) chargeRate(c rateCharge, player netip.Addr, now time.Duration) {
	if !g.Route.Policy.SessionRate.Limited() {
		return
	}
	if g.RouteState.openings.Store(int64(c.route)); c.flood != 0 {
		g.Process.floodOpenings.Store(int64(c.flood))
	}
	if slot := g.sourceRate(player); slot != nil {
		slot.Store(int64(min(g.nextForSource(slot, now), GCRA(now+2*time.Second))))
	}
}

// withinBurst reports whether a player gets in while the route's sessions are so far
// ahead of its rate. Anybody may use the first second. A flood holds the route at
// that mark, so one more second is kept for players who don't look like the flood.
func (g *Gate) withinBurst(player netip.AddrPort, ahead, now time.Duration) bool {
	if ahead <= time.Second {
		return true
	}
	if slot := g.sourceRate(player.Addr()); slot != nil {
		switch {
		case g.nextForSource(slot, now).ahead(now) > time.Second: // a heavy source
			return false
		case g.hasSockets(): // its handshake has shown the source to be real
			return ahead <= 2*time.Second
		case ahead <= time.Second+max(time.Second/heavyFraction, time.Second/time.Duration(g.Route.Policy.SessionRate)):
			return true
		}
	}
	// Forged sources are all light, but they don't try again.
	return !g.hasSockets() && g.worker.retries.isRetry(player, now) && ahead <= 2*time.Second
}

// sourceRate returns the limiter of the player's source on this route, or nil if sources aren't limited.
func (g *Gate) sourceRate(player netip.Addr) *atomic.Int64 {
	if g.Process.MaxSourceSessions == 0 {
		return nil
	}
	rates := &g.Process.sourceRates
	return &rates[maphash.Comparable(rateSeed, routeSource{g.Process.SourceOf(player), g.RouteState})%uint64(len(rates))]
}

func (g *Gate) nextForSource(slot *atomic.Int64, now time.Duration) GCRA {
	return GCRA(slot.Load()).next(now, max(g.Route.Policy.SessionRate/heavyFraction, 1), time.Second)
}
