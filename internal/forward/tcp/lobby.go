package tcp

import (
	"container/list"

	"gameserver.relay/relay/internal/forward/admit"
)

const (
	// maxArrivals wait on one socket.
	maxArrivals = 1024

	// A source with more than crowd of them is the first to lose one.
	crowd = 16
)

// lobby is a socket's arrivals.
type lobby struct {
	arrivals list.List // oldest first
	parties  map[admit.Source]*party
}

// party is the arrivals from one source.
type party struct {
	source admit.Source
	size   int
}

func (l *lobby) add(a *arrival, source admit.Source) {
	if l.parties == nil {
		l.parties = map[admit.Source]*party{}
	}
	if l.parties[source] == nil {
		l.parties[source] = &party{source: source}
	}
	a.place, a.party = l.arrivals.PushBack(a), l.parties[source]
	a.party.size++
}

func (l *lobby) remove(a *arrival) {
	l.arrivals.Remove(a.place)
	if a.party.size--; a.party.size == 0 {
		delete(l.parties, a.party.source)
	}
}

// surplus returns the arrival that must make way for another, if the lobby is full.
// It is an old one, since a real player waits only a moment.
func (l *lobby) surplus() *arrival {
	if l.arrivals.Len() < maxArrivals {
		return nil
	}
	for e := l.arrivals.Front(); e != nil; e = e.Next() {
		if a := e.Value.(*arrival); a.party.size > crowd {
			return a
		}
	}
	return l.arrivals.Front().Value.(*arrival)
}
