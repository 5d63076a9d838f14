package check

import (
	"maps"
	"net/netip"
	"slices"

	"gameserver.relay/relay/internal/admin/api"
)

// unrouted are the drop reasons for traffic that matched no route. Only an edge's totals count them.
var unrouted = []string{"unknown_token", "unknown_name", "bad_header"}

// trace is what the edges saw on a probe's route while it was under way. Any of it may be other players'.
type trace struct {
	complete       bool // every edge that runs was read, before and after
	sessionsListed bool // and every one of them listed its sessions
	hadSessions    bool // the route had sessions already

	sessions    int  // how many the route had, before or after
	anyAnswered bool // the game has answered one of those

	session     *api.Session  // the probe's session, if it can be identified
	portMatches bool          // session has the probe's source port; otherwise it may be a new player's
	newSessions []api.Session // the sessions that opened during the probe
	bytes       api.ByDirection
	drops       map[string]uint64
	unrouted    map[string]uint64 // drops that matched no route, on any port
	edgeDrops   map[string]uint64 // all drops, on any port
	options     string            // the route's options
}

func traceOf(p probeResult, before, after []edge) trace {
	t := trace{complete: len(after) > 0, sessionsListed: true, drops: map[string]uint64{}, edgeDrops: map[string]uint64{}}
	for i, now := range after {
		if now.err != nil {
			t.complete = t.complete && now.outOfService()
			continue
		}
		t.sessionsListed = t.sessionsListed && before[i].sessionsListed && now.sessionsListed
		t.addCounters(p, before[i], now)
		t.addSessions(p, before[i].sessions, now.sessions)
	}
	t.unrouted = t.edgeDropsAmong(unrouted...)
	// A NAT on the way changes the probe's address, and mostly keeps its port.
	if i := slices.IndexFunc(t.newSessions, func(s api.Session) bool { return s.Player.Port() == p.from.Port() }); i >= 0 {
		t.session, t.portMatches = &t.newSessions[i], true
	} else if len(t.newSessions) == 1 && !t.hadSessions && len(t.drops) == 0 && p.conn != nil {
		t.session = &t.newSessions[0]
	}
	return t
}

func (t *trace) addCounters(p probeResult, before, after edge) {
	for reason, total := range after.status.Drops {
		if n := increase(before.status.Drops[reason], total); n > 0 {
			t.edgeDrops[reason] += n
		}
	}
	oldRoute, newRoute := before.route(p.Network(), p.Port), after.route(p.Network(), p.Port)
	if oldRoute == nil || newRoute == nil {
		return
	}
	t.hadSessions, t.options = t.hadSessions || oldRoute.Sessions > 0, newRoute.Options
	t.bytes.ToServer += increase(oldRoute.Bytes.ToServer, newRoute.Bytes.ToServer)
	t.bytes.ToPlayer += increase(oldRoute.Bytes.ToPlayer, newRoute.Bytes.ToPlayer)
	for reason, total := range newRoute.Drops {
		if n := increase(oldRoute.Drops[reason], total); n > 0 && reason != "unknown_source" && reason != "no_ticket" { // players never cause those drops
			t.drops[reason] += n
		}
	}
}

func (t trace) edgeDropsAmong(reasons ...string) map[string]uint64 {
	drops := maps.Clone(t.edgeDrops)
	maps.DeleteFunc(drops, func(reason string, _ uint64) bool { return !slices.Contains(reasons, reason) })
	return drops
}

func (t *trace) addSessions(p probeResult, before, after []api.Session) {
	onRoute := func(s api.Session) bool { return s.Protocol == p.Network() && s.Port == p.Port }
	old := map[netip.AddrPort]bool{}
	for _, s := range before {
		if onRoute(s) {
			old[s.Player] = true
			t.sessions++
		}
	}
	for _, s := range after {
		if onRoute(s) && !old[s.Player] {
			if i := slices.IndexFunc(before, func(b api.Session) bool { return onRoute(b) && hasRoamed(&b, &s) }); i >= 0 {
				s.Answered = s.Packets.ToPlayer > before[i].Packets.ToPlayer // the game may have answered only an earlier check
				t.sessions--
			}
			t.newSessions = append(t.newSessions, s)
			t.sessions++
		}
	}
	answered := func(s api.Session) bool { return onRoute(s) && s.Answered }
	t.anyAnswered = t.anyAnswered || slices.ContainsFunc(before, answered) || slices.ContainsFunc(after, answered)
}

// hasRoamed reports whether two sessions at different addresses are one, as when a probe takes over that of an earlier check.
func hasRoamed(before, after *api.Session) bool {
	return after.Protocol == "udp" && after.TicketPlayer != "" && after.TicketPlayer == before.TicketPlayer && after.Source == before.Source
}

// increase returns how much a counter has grown, allowing for a reset.
func increase(before, after uint64) uint64 {
	if after < before {
		return after
	}
	return after - before
}

// forwarded reports whether the probe seems to have been sent on to the Pod.
func (t trace) forwarded(p probeResult) bool {
	if t.session != nil {
		return p.Network() == "udp" || t.session.Answered
	}
	return !t.hadSessions && len(t.newSessions) == 0 && p.conn != nil && t.bytes.ToServer > 0 && len(t.drops) == 0
}

// gameAnswers reports whether the game is known to answer someone on the route.
func (t trace) gameAnswers() bool { return t.anyAnswered || t.bytes.ToPlayer > 0 }

// noneAnswered reports whether the route has sessions besides the probe's, and the game has answered none.
func (t trace) noneAnswered() bool {
	return t.complete && t.sessionsListed && t.sessions > 1 && !t.gameAnswers()
}

// absent reports whether the probe is known to have got no session.
func (t trace) absent(p probeResult) bool {
	// A UDP session is still listed afterwards, but a TCP connection may have opened and closed unseen.
	wouldBeListed := p.Network() == "udp" || p.conn == nil || p.err == nil && !p.answered
	return t.complete && len(t.newSessions) == 0 && (t.bytes.ToServer == 0 || t.sessionsListed && wouldBeListed)
}
