package verdict

import (
	"fmt"
	"maps"
	"slices"

	"gameserver.relay/relay/internal/admin/api"
)

const (
	// A worker is at fault if it is stalled for this share of the time and this many seconds, or this share of its datagrams is late.
	stalledShare, minStalled = 0.1, 0.2
	lateShare                = 0.1

	// An edge counts no pause that is shorter than this, in seconds.
	shortestStall = 0.066

	overflow = "receive_queue_overflow"
)

// condition is how far an edge can be ruled out, from the best.
type condition int

const (
	healthy condition = iota
	paused            // it has paused briefly, and lost nothing
	suspect           // it may have lost some of the session's datagrams
	faulty
)

// workerReport is a worker's condition, and unless that is healthy, the end of a sentence about it.
type workerReport struct {
	condition
	evidence string
}

// judgeOwner judges the edge that has the session.
func (j *judgement) judgeOwner() condition {
	name, drops := j.session.id.Edge, j.judgeDrops()
	first, last, ok := j.ends(name)
	worker := j.session.last().Worker
	switch {
	case j.session.inKernel() == len(j.samples):
		if j.session.id.Protocol == "tcp" {
			j.healthy("The kernel of %s forwards the connection, so its segments don't wait for the edge's process.", name)
			return drops
		}
		j.healthy("The kernel of %s forwards the session, so the edge's process can delay only unusual datagrams, such as GSO batches and those too big for the path.", name)
		return drops
	case j.session.last().Path == api.TLS:
		j.doubt("The edge %s ends the connection's TLS on a worker whose pauses it doesn't measure.", name)
		return max(drops, suspect)
	case !ok || worker < 0 || worker >= len(last.Latency.Workers):
		j.doubt("The delays of %s couldn't be read.", name)
		return max(drops, suspect)
	}
	report := j.checkWorker(first, last, worker)
	switch {
	case report.condition == healthy:
		if drops == healthy {
			j.healthy("The edge %s neither paused nor dropped anything of this session.", name)
		}
	case report.condition == faulty && j.session.inKernel() == 0:
		j.fault(TheEdge, edgeSeverity, "The session's worker on %s %s.", name, report.evidence)
	default:
		j.doubt("The session's worker on %s %s, which may not have affected this player.", name, report.evidence)
		report.condition = min(report.condition, suspect)
	}
	return max(drops, report.condition)
}

// judgeVia judges the edge that a moved session comes through. Any of its workers may have the tunnel.
func (j *judgement) judgeVia(name string) condition {
	first, last, ok := j.ends(name)
	if !ok || len(last.Latency.Workers) == 0 {
		j.doubt("The delays of %s, which the player comes through, couldn't be read.", name)
		return suspect
	}
	best, worst := workerReport{condition: faulty}, workerReport{}
	for i := range last.Latency.Workers {
		report := j.checkWorker(first, last, i)
		best.condition = min(best.condition, report.condition)
		if report.condition > worst.condition {
			worst = report
		}
	}
	switch {
	case best.condition == faulty:
		j.fault(TheEdge, edgeSeverity, "The player comes through %s, which %s.", name, worst.evidence)
		return faulty
	case worst.condition != healthy:
		j.doubt("The player comes through %s, where a worker %s.", name, worst.evidence)
	}
	return min(worst.condition, suspect)
}

func (j *judgement) checkWorker(first, last *Edge, worker int) workerReport {
	then, now := first.Latency.Workers[worker], last.Latency.Workers[worker]
	stalled, seconds := now.StalledSeconds-then.StalledSeconds, j.session.seconds()
	pauses := fmt.Sprintf("was stalled for %s in %.1f seconds", ms(stalled), seconds)
	if stalled >= max(minStalled, stalledShare*seconds) {
		return workerReport{faulty, pauses}
	}
	if j.session.id.Protocol == "udp" {
		late, datagrams := growth(then.Late, now.Late), growth(then.Datagrams, now.Datagrams)
		if late >= minLost && float64(late) >= lateShare*float64(datagrams) {
			return workerReport{faulty, fmt.Sprintf("held %d of %d datagrams for over 65 ms", late, datagrams)}
		}
		if n := growth(then.Overflows, now.Overflows); n > 0 {
			report := workerReport{suspect, fmt.Sprintf("didn't read %d datagrams in time (%s)", n, overflow)}
			// A flood on another port overflows only that port's socket.
			before, after := j.routeTraffic(first), j.routeTraffic(last)
			if own := min(n, growth(before.Drops[overflow], after.Drops[overflow])); significant(own, own+growth(before.Packets.ToServer, after.Packets.ToServer)) {
				report.condition = faulty
			}
			return report
		}
	}
	if stalled > 0 {
		return workerReport{paused, pauses}
	}
	return workerReport{}
}

func (j *judgement) routeTraffic(e *Edge) api.Traffic {
	for _, r := range e.Routes {
		if r.Protocol == j.session.id.Protocol && r.Port == j.session.id.Port {
			return r.Traffic
		}
	}
	return api.Traffic{}
}

// judgeDrops judges the datagrams that the edge has dropped after it knew whose they were.
func (j *judgement) judgeDrops() (worst condition) {
	then, now := j.session.first(), j.session.last()
	forwarded := min(now.Packets.ToServer-then.Packets.ToServer, now.Packets.ToPlayer-then.Packets.ToPlayer)
	for _, reason := range slices.Sorted(maps.Keys(now.Drops)) {
		switch n := growth(then.Drops[reason], now.Drops[reason]); {
		case n == 0:
		case significant(n, n+forwarded) && reason != "too_big": // those may be the game's probes of the path's MTU
			j.fault(TheEdge, edgeSeverity, "The edge %s dropped %d of the session's datagrams (%s).", j.session.id.Edge, n, reason)
			worst = faulty
		default:
			j.doubt("The edge %s dropped %d of the session's datagrams (%s), which may not matter to the game.", j.session.id.Edge, n, reason)
			worst = max(worst, suspect)
		}
	}
	return worst
}
