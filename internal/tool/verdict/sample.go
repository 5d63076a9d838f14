package verdict

import (
	"maps"
	"net/netip"
	"slices"
	"time"

	"gameserver.relay/relay/internal/admin/api"
)

// Sample is what the edges said about one server at one time, by the edges' names.
// An edge that couldn't be read may be absent, or lack the parts that failed.
type Sample map[string]*Edge

// Edge is what one edge said.
type Edge struct {
	Sessions map[SessionID]*api.Session

	// The rest is needed only of the edges that the player's packets pass.
	Started time.Time
	Peers   []api.Peer
	Routes  []api.Route
	Latency *api.Latency // nil if it couldn't be read

	// These are read before and after the sessions of all edges, so they bound what a tunnel had carried in between.
	TunnelsBefore, TunnelsAfter []api.Tunnel
}

// SessionID identifies a session in every sample.
type SessionID struct {
	Edge, Protocol string
	Port           uint16
	Player         netip.AddrPort
}

// IDOf returns the ID of an edge's session.
func IDOf(edge string, s *api.Session) SessionID {
	return SessionID{edge, s.Protocol, s.Port, s.Player}
}

// history is one session in each sample.
type history struct {
	id       SessionID
	readings []*api.Session
}

// historyOf returns nil unless the same session, on the same way, is in two or more samples and missing from none.
func historyOf(samples []Sample, id SessionID) *history {
	h := &history{id: id}
	for i, sample := range samples {
		if sample[id.Edge] == nil {
			return nil
		}
		s := sample[id.Edge].Sessions[id]
		if s == nil || i > 0 && !continues(h.last(), s) {
			return nil
		}
		h.readings = append(h.readings, s)
	}
	if len(h.readings) < 2 {
		return nil
	}
	return h
}

func continues(then, now *api.Session) bool {
	return now.AgeSeconds > then.AgeSeconds && now.Source == then.Source && now.Backend == then.Backend && now.Via == then.Via &&
		now.Packets.ToServer >= then.Packets.ToServer && now.Packets.ToPlayer >= then.Packets.ToPlayer
}

func (h *history) first() *api.Session { return h.readings[0] }
func (h *history) last() *api.Session  { return h.readings[len(h.readings)-1] }

// seconds is by the edge's clock, so a slow port-forward doesn't distort a rate.
func (h *history) seconds() float64 { return h.last().AgeSeconds - h.first().AgeSeconds }

// inKernel counts the samples in which the session didn't pass through its worker.
func (h *history) inKernel() (n int) {
	for _, s := range h.readings {
		if s.Path == api.Kernel {
			n++
		}
	}
	return n
}

// others returns the other players' answered sessions on the same port, on all edges.
func (j *judgement) others() (others []*history) {
	own := j.session.id
	seen := map[netip.AddrPort]bool{own.Player: true} // during a take-over, two Pods show the same sessions
	for _, name := range sortedNames(j.samples[0]) {
		for id, s := range j.samples[0][name].Sessions {
			if id.Protocol != own.Protocol || id.Port != own.Port || !s.Answered || seen[id.Player] {
				continue
			}
			if h := historyOf(j.samples, id); h != nil {
				seen[id.Player], others = true, append(others, h)
			}
		}
	}
	return others
}

func sortedNames(s Sample) []string { return slices.Sorted(maps.Keys(s)) }

// ends returns an edge's first and last readings, or false unless one process gave both in full.
func (j *judgement) ends(edge string) (first, last *Edge, ok bool) {
	first, last = j.samples[0][edge], j.samples[len(j.samples)-1][edge]
	return first, last, first != nil && last != nil && first.Latency != nil && last.Latency != nil &&
		first.Started.Equal(last.Started) && len(first.Latency.Workers) == len(last.Latency.Workers)
}

// growth is 0 for a counter that has started again.
func growth(then, now uint64) uint64 { return now - min(then, now) }

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func count[T any](items []T, matches func(T) bool) (n int) {
	for _, item := range items {
		if matches(item) {
			n++
		}
	}
	return n
}
