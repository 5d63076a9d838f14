package forward

import (
	"context"
	"iter"
	"maps"
	"slices"
	"time"

	"gameserver.relay/relay/internal/forward/loop"
	"gameserver.relay/relay/internal/route"
)

// Sessions gives each the UDP sessions, one socket's at a time, for a state file.
// Those that still wait to be resumed are among them.
func (f *Forwarder) Sessions(each func([]route.Session)) {
	var shards []*shard
	f.mu.Lock()
	var waiting [][]route.Session
	for _, members := range f.expected {
		waiting = slices.AppendSeq(waiting, maps.Values(members))
	}
	for key, p := range f.ports {
		if key.Protocol == route.UDP && p.server.Live() > 0 {
			shards = append(shards, p.shards...)
		}
	}
	f.mu.Unlock()
	for _, sessions := range waiting {
		each(sessions)
	}
	for _, s := range shards {
		sessions, _ := walk(context.Background(), s, func(l listener) iter.Seq[route.Session] { // only the context can fail it
			return l.(udpListener).Sessions()
		})
		each(sessions)
	}
}

// expect keeps the sessions of an earlier process, and their source ports, until
// their routes come or they would have timed out.
func (f *Forwarder) expect(sessions []route.Session) {
	f.expected, f.expectUntil = map[route.Key]map[string][]route.Session{}, time.Now().Add(f.options.IdleTimeout)
	for _, s := range sessions {
		listener := s.Listener()
		if f.expected[listener] == nil {
			f.expected[listener] = map[string][]route.Session{}
		}
		f.expected[listener][s.Member] = append(f.expected[listener][s.Member], s)
		f.sourcePorts.Rest(s.Source, loop.At(f.expectUntil))
	}
}

func (f *Forwarder) claimExpected(key route.Key) []route.Session {
	members := f.expected[key.Listener()]
	sessions := members[key.Member]
	if delete(members, key.Member); len(members) == 0 {
		delete(f.expected, key.Listener())
	}
	return sessions
}

// placeAsBefore returns the workers that a port's expected sessions need.
func (f *Forwarder) placeAsBefore(sessions []route.Session) []*worker {
	workers := make([]*worker, sessions[0].Sockets)
	for i := range workers {
		workers[i] = f.workers[i%len(f.workers)]
	}
	for _, s := range sessions {
		workers[s.Socket%len(workers)] = f.workers[s.Worker%len(f.workers)]
	}
	return workers
}

// resume runs on the shard's worker.
func (f *Forwarder) resume(s *shard, socket int, sessions []route.Session) {
	l, ok := s.udp()
	for _, old := range sessions {
		if ok && old.Socket == socket && l.Resume(old) {
			f.resumed.Add(1)
		}
	}
}

// Resumed is how many sessions of an earlier process have been opened again.
func (f *Forwarder) Resumed() int64 { return f.resumed.Load() }
