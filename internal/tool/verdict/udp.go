package verdict

import (
	"fmt"
	"math"
	"slices"

	"gameserver.relay/relay/internal/admin/api"
)

// replyTime is how soon a game that answers each datagram does so, in seconds.
const replyTime = 0.002

// judgeUDP has only the times and numbers of the datagrams to go by, and the other players to compare them with.
func (j *judgement) judgeUDP(edge condition, hop hop, path serverPath) {
	player, server := j.session.fromPlayer(), j.session.fromServer()
	if player.untimed || server.untimed {
		j.doubt("The session's jitter and gaps aren't measured, since the edge gets no receive timestamps, as in some sandboxes. "+
			"The player sends %.0f datagrams a second, and the server %.0f.", player.rate, server.rate)
		return
	}
	if j.judgePlayer(player, edge, hop, path); player.steady() && player.paused() {
		j.doubt("The player's datagrams have recently paused for %s. That may have been the client or the network.", ms(player.longestGap))
	}
	switch {
	case server.steady() && !server.paused():
		j.healthy("The server sends this player %s.", server)
	case !player.steady(): // the server may only be answering
	case server.steady():
		j.doubt("The server's datagrams to this player have recently paused for %s. That may have been the game, its process, or the network.", ms(server.longestGap))
	case path.clean:
		j.doubt("The server sends this player %s, though its host answers pings well. Either the game sends only on events, or its process is slow.", server)
	default:
		j.doubt("The server sends this player %s. That may be the game's way, its process, or the network.", server)
	}
}

func (r arrivalStats) String() string {
	if r.datagrams == 0 {
		return "nothing"
	}
	return fmt.Sprintf("%.0f datagrams a second, with a jitter of %s and gaps of up to %s", r.rate, ms(r.jitter), ms(r.longestGap))
}

func (j *judgement) judgePlayer(r arrivalStats, edge condition, hop hop, path serverPath) {
	b := j.baseline()
	if len(b.sessions) == 0 {
		j.judgeWithoutBaseline(r, b)
		return
	}
	evidence := fmt.Sprintf("From the player, the edge gets %s. From %d other players it gets a steady %.0f a second.", r, len(b.sessions), b.rate)
	if r.datagrams == 0 {
		evidence = fmt.Sprintf("The edge gets nothing from the player, and a steady %.0f datagrams a second from %d others.", b.rate, len(b.sessions))
	}
	// Loss in the edge's own host, such as in its NIC's ring, is in none of its counters. It hits all of that edge's players,
	// though by chance a few may still look steady.
	steadyHere, activeHere := b.steadyAmong(func(h *history) bool { return j.sharesFirstEdge(h, hop) })
	switch loss := b.showsLoss(r); {
	case r.steady() && r.rate >= (1-sameRate)*b.rate:
		j.healthy("%s", evidence)
	case !loss && !b.showsJitter(r):
		j.doubt("%s That isn't the pattern of steady loss: the client may have paused, left, or be set to another rate.", evidence)
	case edge >= suspect:
		j.doubt("%s The edge itself can't be ruled out.", evidence)
	case 2*steadyHere < activeHere:
		j.doubt("%s But of the %d other players on this player's edge, %d are steady, so that edge's host or its network may be the cause.", evidence, activeHere, steadyHere)
	case hop.moved && (!passes(hop.fromPlayer, r, 1/b.rate) || !passes(j.session.fromServer(), hop.fromOwner, 1/b.rate)):
		j.doubt("%s The hop between the edges can't be ruled out.", evidence)
	case j.mayFollowServer(b) && (edge != healthy || !j.serverOnlyAnswers(b, path)):
		j.doubt("%s The server's datagrams to this player are as uneven, and either side may be following the other.", evidence)
	default:
		if loss {
			j.fault(PlayerToEdge, lossSeverity, "%s So about %.0f%% are lost, or never sent.", evidence, 100*(1-r.rate/b.rate))
		} else {
			j.fault(PlayerToEdge, r.jitter, "%s", evidence)
		}
		if activeHere == 0 {
			j.blindSpots = append(j.blindSpots, "The other players are all on other edges, so nothing shows where on this leg the fault is. It may be in the edge's own host or network.")
		}
	}
}

// sharesFirstEdge reports whether another session's datagrams arrive on the host that this player's reach first.
func (j *judgement) sharesFirstEdge(h *history, hop hop) bool {
	if hop.moved {
		return h.id.Edge == hop.via || h.last().Via == j.session.last().Via
	}
	return h.id.Edge == j.session.id.Edge
}

func (j *judgement) judgeWithoutBaseline(r arrivalStats, b baseline) {
	reason := "the other players don't send at one steady rate, so the game may send only on input"
	if len(b.active) < minBaselinePlayers {
		reason = fmt.Sprintf("it takes %d other players to show how the game normally sends", minBaselinePlayers)
	}
	if !r.steady() {
		j.doubt("The player sends %s. That proves nothing, since %s.", r, reason)
		return
	}
	j.healthy("The player sends %s.", r)
	j.blindSpots = append(j.blindSpots, "Light loss from the player wouldn't show, since "+reason+".")
}

// mayFollowServer reports whether the client could be answering the server's datagrams, and be uneven only because those are.
// It isn't if the server is as steady to this player as to the others, or if clients are steady where the server isn't.
func (j *judgement) mayFollowServer(b baseline) bool {
	if steady := count(b.sessions, func(h *history) bool { return h.fromServer().steady() }); steady == 0 {
		return false
	}
	server := j.session.fromServer()
	return !server.steady() || server.rate < (1-sameRate)*b.median(func(h *history) float64 { return h.fromServer().rate })
}

// serverOnlyAnswers reports whether the server's direction is uneven only because the player's is. The same game process
// must serve another player steadily, over a leg that is healthy, and its datagrams must come right after this player's.
func (j *judgement) serverOnlyAnswers(b baseline, path serverPath) bool {
	servesOthers := slices.ContainsFunc(b.sessions, func(h *history) bool {
		return h.fromServer().steady() && h.last().Backend == j.session.last().Backend && (path.clean || j.sharesServerLeg(h))
	})
	tick, rttError := 1/b.rate, min(path.lowestRTT, replyTime/4) // a datagram can be a little faster than any ping
	replies := count(j.session.readings, func(s *api.Session) bool {
		// The server's last datagram may answer an earlier one than the player's last.
		wait := s.ReplySeconds - path.lowestRTT + rttError
		wait -= tick * math.Floor(wait/tick)
		return s.ReplySeconds != 0 && wait <= min(replyTime, tick/4)
	})
	return servesOthers && 4*replies >= 3*len(j.session.readings)
}
