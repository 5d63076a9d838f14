package udp

import (
	"container/list"

	"gameserver.relay/relay/internal/forward/admit"
	"gameserver.relay/relay/internal/forward/meter"
)

// crowdSample listeners are compared to pick the one that gives up a stranger.
const crowdSample = 8

func (l *Listener) addStranger(s *session) *list.Element {
	l.worker.strangers++
	l.worker.crowds[l] = struct{}{}
	return l.strangers.PushBack(s)
}

func (l *Listener) removeStranger(s *session) {
	l.worker.strangers--
	l.strangers.Remove(s.care.stranger)
	if s.care.stranger = nil; l.strangers.Len() == 0 {
		delete(l.worker.crowds, l)
	}
}

func (l *Listener) evictStranger(reason meter.Reason) {
	l.strangers.Front().Value.(*session).evict(reason)
}

// Shed evicts strangers while the route is over its cap, and reports whether it did.
func (l *Listener) Shed() (shed bool) {
	for ; l.gate.Owes(l.strangers.Len(), l.shard.Count); shed = true {
		l.evictStranger(meter.ServerLimit)
	}
	return shed
}

// Shed is the same for the relay's cap. It takes them from where there are most.
func (w *Worker) Shed(relay *admit.Relay, workers int) (shed bool) {
	for ; relay.Owes(w.strangers, workers); shed = true {
		var (
			largest *Listener
			seen    int
		)
		for l := range w.crowds { // from a random place
			if largest == nil || l.strangers.Len() > largest.strangers.Len() {
				largest = l
			}
			if seen++; seen == crowdSample {
				break
			}
		}
		largest.evictStranger(meter.SessionLimit)
	}
	return shed
}
