package sessionlog

import (
	"net/netip"
	"time"

	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/route"
)

// maxSummaries bounds the memory of a log that can't be written while servers come and go.
// Beyond it, a summary is that of a namespace.
const maxSummaries = 65536

// routeID is what a line says of a route. It has no Member, since the name tells the routes of a port apart.
type routeID struct {
	listener          route.Key
	server, namespace string
}

func (id routeID) wholeNamespace() routeID {
	return routeID{listener: route.Key{Protocol: id.listener.Protocol}, namespace: id.namespace}
}

// record is a session's line, before it is encoded.
type record struct {
	route           routeID
	time, opened    time.Time
	player, backend netip.AddrPort
	holder          string
	sourcePort      uint16
	cause           meter.End
	meter.Volume    // since its last record

	playerLeg, serverLeg meter.Leg
}

// omission is why a record has no line of its own.
type omission uint8

const (
	unanswered omission = iota
	overRate
	lost
	omissions
)

// summary is one route's part in an interval.
type summary struct {
	lines int // that its sessions have been given

	// These are of the records that have none.
	omitted [omissions]uint64
	ended   uint64 // sessions
	meter.Volume
	unanswered meter.Volume // a part of that
}

// Record queues a line for a session's traffic since its last one. It never waits for the writer.
func (l *Log) Record(r *route.Route, s meter.Session, why meter.End) {
	rec := record{
		route: routeID{r.Listener(), r.Name, r.Namespace()}, time: time.Now(), opened: s.Opened, player: s.Address, backend: s.Backend,
		holder: s.Holder, sourcePort: s.Source.Port(), cause: why, playerLeg: s.PlayerLeg, serverLeg: s.ServerLeg,
	}
	total := meter.Volume{Packets: s.Packets, Bytes: s.Bytes}

	l.mu.Lock()
	defer l.mu.Unlock()
	switch rec.Volume = total.Since(l.logged[s.ID]); {
	case why != meter.Ongoing:
		delete(l.logged, s.ID)
	case rec.Volume == meter.Volume{}:
		return
	default:
		l.logged[s.ID] = total
	}

	// A process ends only once, so its last lines can't fill a disk.
	last, sum := why == meter.EndShutdown || why == meter.EndHandover, l.summaryOf(rec.route)
	switch {
	case !s.Answered:
		l.stats.Unanswered++
		sum.add(&rec, unanswered)
	case !last && !l.limiter.allow(rec.time, sum.lines):
		l.stats.OverRate++
		sum.add(&rec, overRate)
	case len(l.queue) == queueSize:
		l.stats.Lost++
		sum.add(&rec, lost)
	default:
		sum.lines++
		l.queue = append(l.queue, rec)
		l.wakeWriter()
	}
}

func (l *Log) summaryOf(id routeID) *summary {
	if l.routes[id] == nil && len(l.routes) >= maxSummaries {
		id = id.wholeNamespace()
	}
	if l.routes[id] == nil {
		l.routes[id] = &summary{}
	}
	return l.routes[id]
}

func (s *summary) add(rec *record, why omission) {
	if s.omitted[why]++; rec.cause != meter.Ongoing {
		s.ended++
	}
	if s.Add(rec.Volume); why == unanswered {
		s.unanswered.Add(rec.Volume)
	}
}

// merge adds another route's summary, or one that couldn't be written.
func (s *summary) merge(o *summary) {
	for why, n := range o.omitted {
		s.omitted[why] += n
	}
	s.ended += o.ended
	s.Add(o.Volume)
	s.unanswered.Add(o.unanswered)
}

func (s *summary) empty() bool { return s.omitted == [omissions]uint64{} }
