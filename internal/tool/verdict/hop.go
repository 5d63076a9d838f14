package verdict

import (
	"maps"
	"slices"

	"gameserver.relay/relay/internal/admin/api"
)

// hop is what is known of a moved session's way from the edge that the player reaches to its owner.
type hop struct {
	moved bool
	via   string // the edge that the player reaches, if it is known

	// How the datagrams reach the first edge. These have only a rate and a jitter.
	fromPlayer, fromOwner arrivalStats
}

// passes reports whether datagrams leave the hop about as they enter it.
func passes(in, out arrivalStats, tick float64) bool {
	return out.rate >= (1-sameRate)*in.rate && out.jitter <= 1.5*in.jitter+tick/16
}

// tunnelReadings has a tunnel before and after the first sample's sessions, and before and after the last's.
type tunnelReadings [4]*api.Tunnel

// Via returns the name of the edge that a moved session comes through, or "" if no edge in the samples is that.
func Via(samples []Sample, id SessionID) string {
	name, _ := findTunnel(samples, id)
	return name
}

// findTunnel looks for one that has traffic, since a tunnel outlasts the player's next move.
func findTunnel(samples []Sample, id SessionID) (edge string, t tunnelReadings) {
	first, last := samples[0], samples[len(samples)-1]
	for _, name := range sortedNames(last) {
		if name == id.Edge || first[name] == nil {
			continue
		}
		then, now := first[name], last[name]
		t = tunnelReadings{tunnelIn(then.TunnelsBefore, id), tunnelIn(then.TunnelsAfter, id), tunnelIn(now.TunnelsBefore, id), tunnelIn(now.TunnelsAfter, id)}
		if !slices.Contains(t[:], nil) && t[2].AgeSeconds > t[1].AgeSeconds && t[3].Packets.ToServer > t[0].Packets.ToServer {
			return name, t
		}
	}
	return "", t
}

// judgeHop also returns the condition of the edge that the player reaches.
func (j *judgement) judgeHop() (hop, condition) {
	if !j.session.last().Via.IsValid() {
		return hop{}, healthy
	}
	via, t := findTunnel(j.samples, j.session.id)
	if via == "" {
		j.doubt("The player comes through the edge at %s, which couldn't be read or got nothing from them.", j.session.last().Via)
		return hop{moved: true}, suspect
	}
	edge := j.judgeVia(via)
	if edge == healthy && j.ownerIsHealthy() {
		j.judgeTunnel(via, t)
	} else { // a datagram that waits for a worker looks lost, and the peers' pings wait too
		j.doubt("The hop between the edges can't be measured while either of them pauses or drops datagrams.")
	}
	return hop{
		moved:      true,
		via:        via,
		fromPlayer: j.tunnelArrivals(via, func(t *api.Tunnel) (uint64, api.Timing) { return t.Packets.ToServer, t.FromPlayer }),
		fromOwner:  j.tunnelArrivals(via, func(t *api.Tunnel) (uint64, api.Timing) { return t.Packets.ToPlayer, t.FromOwner }),
	}, edge
}

// tunnelArrivals needs a tunnel that findTunnel has found.
func (j *judgement) tunnelArrivals(via string, direction func(*api.Tunnel) (uint64, api.Timing)) arrivalStats {
	var (
		readings []*api.Tunnel
		jitters  []float64
	)
	for _, sample := range j.samples {
		if sample[via] == nil {
			continue
		}
		if t := tunnelIn(sample[via].TunnelsAfter, j.session.id); t != nil {
			_, timing := direction(t)
			readings, jitters = append(readings, t), append(jitters, timing.JitterSeconds)
		}
	}
	first, last := readings[0], readings[len(readings)-1]
	then, _ := direction(first)
	now, _ := direction(last)
	return arrivalStats{rate: float64(growth(then, now)) / (last.AgeSeconds - first.AgeSeconds), jitter: median(jitters[1:])}
}

func tunnelIn(tunnels []api.Tunnel, id SessionID) *api.Tunnel {
	if i := slices.IndexFunc(tunnels, func(t api.Tunnel) bool { return t.Player == id.Player && t.Port == id.Port }); i >= 0 {
		return &tunnels[i]
	}
	return nil
}

// ownerIsHealthy is about all its workers, since any may answer a peer's ping.
func (j *judgement) ownerIsHealthy() bool {
	first, last, ok := j.ends(j.session.id.Edge)
	for i := 0; ok && i < len(last.Latency.Workers); i++ {
		ok = j.checkWorker(first, last, i).condition == healthy
	}
	return ok && maps.Equal(j.session.first().Drops, j.session.last().Drops)
}

// judgeTunnel compares the counts at the two ends of the hop. Each comparison takes the readings that make the loss smallest.
func (j *judgement) judgeTunnel(via string, t tunnelReadings) {
	owner, faults := j.session.id.Edge, len(j.Faults)
	lowestRTT, highestRTT := j.peerRTT()
	then, now := j.session.first().Packets, j.session.last().Packets
	for _, way := range []struct {
		from, to      string
		sent, arrived uint64
	}{
		{via, owner, growth(t[1].Packets.ToServer, t[2].Packets.ToServer), now.ToServer - then.ToServer},
		{owner, via, now.ToPlayer - then.ToPlayer, growth(t[0].Packets.ToPlayer, t[3].Packets.ToPlayer)},
	} {
		// Some may be on their way, or wait for a worker in a pause that is too short to be counted.
		inFlight := 1 + uint64(float64(way.sent)*(highestRTT+shortestStall)/j.session.seconds())
		if lost := growth(way.arrived+inFlight, way.sent); significant(lost, way.sent) {
			j.fault(EdgeToEdge, lossSeverity, "%s passed %d of the session's datagrams to %s, and %d arrived.", way.from, way.sent, way.to, way.arrived)
		}
	}
	if lowestRTT >= max(slowRTT, shortestStall) {
		j.fault(EdgeToEdge, lowestRTT, "The session has moved, and a round trip between %s and %s takes %s.", via, owner, ms(lowestRTT))
	}
	if len(j.Faults) == faults {
		j.healthy("The session has moved. A round trip between %s and %s takes %s, and no heavy loss shows between them.", via, owner, ms(lowestRTT))
	}
}

// peerRTT is over the samples. Each has only the owner's last ping, which may be an outlier.
func (j *judgement) peerRTT() (lowest, highest float64) {
	var rtts []float64
	for _, sample := range j.samples {
		rtt := 0.0
		for _, p := range sample[j.session.id.Edge].Peers {
			if p.Address == j.session.last().Via {
				rtt = p.RTTSeconds
			}
		}
		rtts = append(rtts, rtt)
	}
	return slices.Min(rtts), slices.Max(rtts)
}
