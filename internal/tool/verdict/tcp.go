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
	total  api.Leg // since the connection opened
	result Result
	end    string
}

func legOver(then, now *api.Leg, result Result, end string) tcpLeg {
	return tcpLeg{api.Leg{
		RTTSeconds: now.RTTSeconds, Segments: growth(then.Segments, now.Segments), OutOfOrder: growth(then.OutOfOrder, now.OutOfOrder),
		Retransmissions: growth(then.Retransmissions, now.Retransmissions), Spurious: growth(then.Spurious, now.Spurious),
	}, *now, result, end}
}

func (j *judgement) judgeTCP(path serverPath) {
	then, now := j.session.first(), j.session.last()
	if then.PlayerLeg == nil || then.ServerLeg == nil || now.PlayerLeg == nil || now.ServerLeg == nil {
		j.doubt("The edge has no figures for this connection.")
		return
	}
	player, server := legOver(then.PlayerLeg, now.PlayerLeg, PlayerToEdge, "player"), legOver(then.ServerLeg, now.ServerLeg, EdgeToServer, "server")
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
	case leg.OutOfOrder >= minLost:
		j.fault(leg.result, lossSeverity, "%d segments from the %s reached the edge after a gap.", leg.OutOfOrder, leg.end)
	// Heavy loss makes TCP back off, so that the samples see only a little of it.
	case lost > 0 && significant(growth(leg.total.Spurious, leg.total.Retransmissions), leg.total.Segments) && !endToEnd:
		j.fault(leg.result, lossSeverity, "%d of all %d segments to the %s were retransmissions, %d of them just now.", leg.total.Retransmissions, leg.total.Segments, leg.end, leg.Retransmissions)
	case leg.OutOfOrder > 0 && significant(leg.total.OutOfOrder, other.total.Segments):
		j.fault(leg.result, lossSeverity, "%d segments from the %s have reached the edge after a gap, %d of them just now.", leg.total.OutOfOrder, leg.end, leg.OutOfOrder)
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
