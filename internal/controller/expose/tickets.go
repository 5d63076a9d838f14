package expose

import (
	"gameserver.relay/relay/internal/controller/spec"
	"gameserver.relay/relay/internal/route"
)

// tickets returns the lock of a binding's route, without its withdrawn players.
//
// The binding's own lock outlasts its pool. The pool's applies before the binding has been
// stored again, and also to a server whose invalid options keep that from happening.
func (s *Snapshot) tickets(b spec.Binding, kind route.Kind) route.Tickets {
	lock, pool := b.Policy.Lock, s.pools[b.Pool]
	switch {
	case lock.On:
	case kind == route.ByTicket, kind == route.Plain && pool != nil && pool.Tickets:
		if s.Is(b.Owner) {
			lock = spec.LockOf(s.Server)
		}
	default:
		return route.Tickets{}
	}
	t := s.ticketKeys.Lock(s.Key.Namespace)
	t.Since = lock.Since
	return t
}
