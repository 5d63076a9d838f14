package verdict

import "gameserver.relay/relay/internal/admin/api"

const (
	// delayedACK is how much of a smoothed RTT may be the far end's wait before it acknowledges, in seconds.
	delayedACK = 0.040

	// An RTT is only updated by traffic.
	minSegments = 5
)

// tcpLeg is one leg's counts over the samples, and its last RTT.
type tcpLeg struct {
	api.Leg
	total api.Leg // since the connection opened

	// How often a segment from that end was missing, over the samples and since the connection opened.
	holes, totalHoles uint64

	result Result
	end    string
}

func (h *history) legOver(then, now *api.Leg, result Result, end string) tcpLeg {
	leg := tcpLeg{total: *now, result: result, end: end, Leg: api.Leg{
		RTTSeconds: now.RTTSeconds, Segments: growth(then.Segments, now.Segments),
		Retransmissions: growth(then.Retransmissions, now.Retransmissions), Spurious: growth(then.Spurious, now.Spurious),
		Received: growth(then.Received, now.Received), OutOfOrder: growth(then.OutOfOrder, now.OutOfOrder),
	}}
	// The kernel path counts holes. A socket counts every segment that it queues behind one: the
	// first, which shows the sender the hole, and those of the round trip that it takes to fill it.
	perHole := 1.0
	if h.last().Path != api.Kernel {
		rate := max(float64(leg.Received)/h.seconds(), float64(now.Received)/h.last().AgeSeconds) // loss makes the sender back off
		perHole += rate * now.RTTSeconds
	}
	leg.holes, leg.totalHoles = uint64(float64(leg.OutOfOrder)/perHole), uint64(float64(now.OutOfOrder)/perHole)
	return leg
}

func (j *judgement) judgeTCP(path serverPath) {
	then, now := j.session.first(), j.session.last()
	if then.PlayerLeg == nil || then.ServerLeg == nil || now.PlayerLeg == nil || now.ServerLeg == nil {
		j.doubt("The edge has no figures for this connection.")
		return
	}
	player := j.session.legOver(then.PlayerLeg, now.PlayerLeg, PlayerToEdge, "player")
	server := j.session.legOver(then.ServerLeg, now.ServerLeg, EdgeToServer, "server")
	j.judgeTCPLeg(player, server, false)
	j.judgeTCPLeg(server, player, path.measured)
}

// judgeTCPLeg allows for a connection that the kernel forwards. That is one TCP connection from
// end to end, so what an end does depends on both legs. A spliced one is two.
func (j *judgement) judgeTCPLeg(leg, other tcpLeg, pinged bool) {
	endToEnd, findings := j.session.inKernel() > 0, len(j.Faults)+len(j.CantTell)
	switch lost := growth(leg.Spurious, leg.Retransmissions); {
	case significant(lost, leg.Segments) && !endToEnd:
		j.fault(leg.result, lossSeverity, "%d of %d segments to the %s were retransmissions.", leg.Retransmissions, leg.Segments, leg.end)
	case significant(leg.holes, leg.Received):
		j.fault(leg.result, lossSeverity, "About %d of %d segments from the %s were lost, judging by those that came out of order.", leg.holes, leg.Received, leg.end)
	// Heavy loss makes TCP back off, so that the samples see only a little of it.
	case lost > 0 && significant(growth(leg.total.Spurious, leg.total.Retransmissions), leg.total.Segments) && !endToEnd:
		j.fault(leg.result, lossSeverity, "%d of all %d segments to the %s were retransmissions, %d of them just now.", leg.total.Retransmissions, leg.total.Segments, leg.end, leg.Retransmissions)
	case leg.OutOfOrder > 0 && significant(leg.totalHoles, leg.total.Received):
		j.fault(leg.result, lossSeverity, "About %d of all %d segments from the %s were lost, and %d came out of order just now.", leg.totalHoles, leg.total.Received, leg.end, leg.OutOfOrder)
	case significant(leg.Retransmissions, leg.Segments) && endToEnd:
		j.doubt("%d segments to the %s were sent again. The kernel forwards this connection, so lost ACKs on the other leg would do that too.", leg.Retransmissions, leg.end)
	case significant(leg.Retransmissions, leg.Segments):
		j.doubt("%d segments to the %s were sent again though most had arrived, so their ACKs were either lost or delayed.", leg.Retransmissions, leg.end)
	}
	switch slow := leg.RTTSeconds >= slowRTT+delayedACK; {
	case leg.Segments < minSegments || leg.RTTSeconds == 0:
		if !pinged && findings == len(j.Faults)+len(j.CantTell) {
			j.doubt("Too little was sent to the %s to measure that leg.", leg.end)
		}
	case slow && endToEnd && leg.RTTSeconds < other.RTTSeconds+delayedACK:
		// Linux may delay an ACK for as long as the whole connection's RTT.
		j.doubt("A round trip from the edge to the %s takes %s, which may be ACKs that it delays because the other leg is slow.", leg.end, ms(leg.RTTSeconds))
	case slow:
		j.fault(leg.result, leg.RTTSeconds-delayedACK, "A round trip from the edge to the %s takes %s, of which a delayed ACK explains at most %s.", leg.end, ms(leg.RTTSeconds), ms(delayedACK))
	case findings == len(j.Faults)+len(j.CantTell):
		j.healthy("A round trip from the edge to the %s takes %s, and %d of %d segments were retransmissions.", leg.end, ms(leg.RTTSeconds), leg.Retransmissions, leg.Segments)
	}
}
