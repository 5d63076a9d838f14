package meter

import (
	"sync/atomic"

	"gameserver.relay/relay/internal/route"
)

// Limit caps the sessions of all workers and protocols together.
type Limit struct {
	Max  int64
	live atomic.Int64
}

// Gate admits sessions to one listener on one worker. All policy is decided
// here, once a session, so none of it is on the path of a packet.
type Gate struct {
	Route route.Route

	Limit    *Limit
	Counters *Counters     // the worker's
	Live     *atomic.Int64 // the route's sessions, on all workers
}

// Admit takes a place for a new session, or says why there is none. The caller
// follows a success with Cancel, or with Opened and in time Ended.
func (g *Gate) Admit() Reason {
	switch {
	case g.Route.Closed:
		return RouteClosed
	case len(g.Route.Backends) == 0:
		return NoBackend
	case g.Limit.live.Add(1) > g.Limit.Max:
		g.Cancel()
		return SessionLimit
	}
	return None
}

// Cancel gives back the place of a session that could not be set up.
func (g *Gate) Cancel() { g.Limit.live.Add(-1) }

// Opened records that an admitted session is set up.
func (g *Gate) Opened() {
	g.Counters.Opened++
	g.Live.Add(1)
}

// Ended records the end of a session, and gives back its place.
func (g *Gate) Ended() {
	g.Counters.Ended++
	g.Live.Add(-1)
	g.Cancel()
}
