package verdict

import (
	"slices"

	"gameserver.relay/relay/internal/admin/api"
)

const (
	// An RTT is the median of 16 answers, so it is current after half as many.
	minAnswers = 8

	// With this many answers and no loss, a path that loses a tenth of its packets would have shown it.
	minAnswersToClear = 40

	// One ping can be lost singly if the edge is descheduled between the two of a pair.
	minLostSingly = 2

	unevenRTT = 0.030 // seconds
)

// serverPath is what the pings show of the leg from the edge to the server.
type serverPath struct {
	measured  bool
	clean     bool // it has no loss and no delay
	lowestRTT float64
}

// judgePings needs no figure of the session, and the server's kernel answers pings. So neither the player nor the game can affect it.
func (j *judgement) judgePings() (path serverPath) {
	first, last, ok := j.ends(j.session.id.Edge)
	if !ok {
		j.cantPing("the edge's pings couldn't be read")
		return path
	}
	then, now := j.pingOf(first), j.pingOf(last)
	if now.PingFigures == nil {
		j.cantPing(now.Reason)
		return path
	}
	if then.PingFigures == nil {
		then.PingFigures = &api.PingFigures{}
	}
	answered, lost := growth(then.Answered, now.Answered), growth(then.Lost, now.Lost)
	findings := len(j.Faults) + len(j.CantTell)
	switch {
	case now.State == api.PingSilent && j.serverIsSilent():
		j.fault(EdgeToServer, lossSeverity+1, "%s has stopped answering both pings and the game's traffic.", now.Address)
	case significant(lost, lost+answered) && growth(then.LostSingly, now.LostSingly) >= minLostSingly:
		j.fault(EdgeToServer, lossSeverity, "%d of %d pings from the edge to %s were lost.", lost, lost+answered, now.Address)
	case significant(lost, lost+answered):
		j.doubt("%d of %d pings to %s were lost, but in a pattern that a firewall's limit on ICMP gives too.", lost, lost+answered, now.Address)
	case answered < minAnswers:
		j.cantPing("too few pings have been answered yet")
	}
	if answered < minAnswers {
		return path
	}
	switch {
	case now.RTTSeconds >= slowRTT:
		j.fault(EdgeToServer, now.RTTSeconds, "A ping from the edge to %s takes %s. The fastest has taken %s.", now.Address, ms(now.RTTSeconds), ms(now.LowestRTTSeconds))
	case now.JitterSeconds >= unevenRTT:
		j.fault(EdgeToServer, now.JitterSeconds, "The time of a ping from the edge to %s varies by %s.", now.Address, ms(now.JitterSeconds))
	}
	path = serverPath{measured: true, lowestRTT: now.LowestRTTSeconds}
	if findings == len(j.Faults)+len(j.CantTell) {
		j.healthy("A ping from the edge to %s takes %s, and %d of %d were lost.", now.Address, ms(now.RTTSeconds), lost, lost+answered)
		path.clean = lost == 0 && answered >= minAnswersToClear
	}
	return path
}

// cantPing is no gap in the evidence for TCP, which measures that leg itself.
func (j *judgement) cantPing(reason string) {
	if j.session.id.Protocol == "udp" {
		j.doubt("The leg from the edge to the server isn't measured: %s.", reason)
	}
}

func (j *judgement) pingOf(e *Edge) api.Ping {
	backend := j.session.last().Backend.Addr().Unmap()
	if i := slices.IndexFunc(e.Latency.Pings, func(p api.Ping) bool { return p.Address == backend }); i >= 0 {
		return e.Latency.Pings[i]
	}
	return api.Ping{Reason: "the route no longer lists this backend"}
}

// serverIsSilent tells a dead path from a new rule against ICMP. It is true if, in the last
// interval, the player's packets went to the backend and nothing came back for any session.
func (j *judgement) serverIsSilent() bool {
	lastInterval := func(h *history) (then, now *api.Session) { return h.readings[len(h.readings)-2], h.last() }
	then, now := lastInterval(j.session)
	if now.ServerLeg != nil && then.ServerLeg != nil {
		return now.Bytes.ToPlayer == then.Bytes.ToPlayer && now.ServerLeg.Retransmissions > j.session.first().ServerLeg.Retransmissions
	}
	return now.Packets.ToServer > then.Packets.ToServer && !slices.ContainsFunc(append(j.others(), j.session), func(h *history) bool {
		then, now := lastInterval(h)
		return j.sharesServerLeg(h) && now.Packets.ToPlayer > then.Packets.ToPlayer
	})
}

func (j *judgement) sharesServerLeg(h *history) bool {
	return h.id.Edge == j.session.id.Edge && h.last().Backend == j.session.last().Backend
}
