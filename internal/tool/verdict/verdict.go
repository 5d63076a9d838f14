// Package verdict decides which leg makes a player lag, from samples of the edges' figures. It does no I/O.
//
// A leg is named only by a figure that a fault elsewhere can't produce. A figure that has
// several possible causes is reported as something that can't be told.
package verdict

import (
	"cmp"
	"fmt"
	"slices"
)

// Result is a leg, or the reason why none is named.
type Result string

// The results. A leg includes the host at its far end.
const (
	PlayerToEdge Result = "player_to_edge"
	EdgeToEdge   Result = "edge_to_edge" // only a moved session has this leg
	TheEdge      Result = "edge"
	EdgeToServer Result = "edge_to_server"
	NothingFound Result = "nothing_found"
	CantTell     Result = "cant_tell"
)

// Verdict is the judgement of one session.
type Verdict struct {
	Result   Result   `json:"result"`    // the leg of the first fault, if there is one
	Faults   []Fault  `json:"faults"`    // the worst first
	Healthy  []string `json:"healthy"`   // what was measured and looks right
	CantTell []string `json:"cant_tell"` // what has several possible causes, and then what can't be measured
}

// Fault is evidence against one leg.
type Fault struct {
	Leg      Result `json:"leg"`
	Evidence string `json:"evidence"`

	severity float64
}

// A delay's severity is its length in seconds, so these come before any delay.
const (
	lossSeverity = 1e3
	edgeSeverity = 2e3
)

const (
	// slowRTT is the round trip of one leg that counts as a fault, in seconds. It may be no more than distance.
	slowRTT = 0.050

	// Loss counts from this many packets, if they are also this share.
	minLost      = 3
	minLossShare = 0.02
)

// No figure of an edge shows these.
const (
	playerBlindSpotUDP = "UDP doesn't show a constant delay between the player and the edge, or loss from the edge to the player. The game's own ping does."
	gameBlindSpotUDP   = "The server's kernel answers pings, so a constant delay in the game's process or its sidecar doesn't show. Nor does loss in the server's socket buffer."
	gameBlindSpotTCP   = "The server's kernel acknowledges segments, so a delay in the game's process or its sidecar doesn't show. " +
		"Loss in the server's socket buffer can't be told from loss on the way there."
)

func significant(lost, of uint64) bool {
	return lost >= minLost && float64(lost) >= minLossShare*float64(of)
}

// Judge gives the verdict on a session. It needs two or more samples of the session's server, in order.
func Judge(samples []Sample, id SessionID) Verdict {
	j := judgement{samples: samples, Verdict: Verdict{Faults: []Fault{}, Healthy: []string{}, CantTell: []string{}}}
	switch j.session = historyOf(samples, id); {
	case j.session == nil:
		j.doubt("The session ended, moved or started again while it was measured, or its edge couldn't be read.")
	case !j.session.last().Answered:
		j.judgePings()
		j.doubt("The server hasn't answered this player yet.")
	default:
		j.judgeSession()
	}
	slices.SortStableFunc(j.Faults, func(a, b Fault) int { return cmp.Compare(b.severity, a.severity) })
	switch {
	case len(j.Faults) > 0:
		j.Result = j.Faults[0].Leg
	case len(j.CantTell) > 0:
		j.Result = CantTell
	default:
		j.Result = NothingFound
	}
	j.CantTell = append(j.CantTell, j.blindSpots...)
	return j.Verdict
}

// judgement is a Verdict in the making.
type judgement struct {
	Verdict
	samples    []Sample
	session    *history
	blindSpots []string // unlike doubts, these are no sign that something is wrong
}

func (j *judgement) judgeSession() {
	edge, path := j.judgeOwner(), j.judgePings()
	if j.session.id.Protocol == "tcp" {
		if edge != faulty { // or else its own full buffers may be what loses segments
			j.judgeTCP(path)
		}
		j.blindSpots = append(j.blindSpots, gameBlindSpotTCP)
		return
	}
	hop, viaEdge := j.judgeHop()
	if edge = max(edge, viaEdge); edge != faulty { // or else it disturbs the timing of both directions
		j.judgeUDP(edge, hop, path)
	}
	j.blindSpots = append(j.blindSpots, playerBlindSpotUDP, gameBlindSpotUDP)
}

func (j *judgement) fault(leg Result, severity float64, format string, args ...any) {
	j.Faults = append(j.Faults, Fault{leg, fmt.Sprintf(format, args...), severity})
}

func (j *judgement) healthy(format string, args ...any) {
	j.Healthy = append(j.Healthy, fmt.Sprintf(format, args...))
}

func (j *judgement) doubt(format string, args ...any) {
	j.CantTell = append(j.CantTell, fmt.Sprintf(format, args...))
}

func ms(seconds float64) string {
	if seconds < 0.00995 {
		return fmt.Sprintf("%.1f ms", 1000*seconds)
	}
	return fmt.Sprintf("%.0f ms", 1000*seconds)
}
