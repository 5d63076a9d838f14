package expose

import (
	"gameserver.relay/relay/internal/controller/spec"
	"gameserver.relay/relay/internal/route"
)

// Lock returns the lock that a binding is to have. Its own outlasts its pool. The pool's applies
// before the binding has been stored again, and also to a server whose options are invalid.
func (s *Snapshot) Lock(b spec.Binding) spec.Lock {
	switch pool := s.pools[b.Pool]; {
	case b.Policy.Lock.On || pool == nil || !pool.Tickets:
		return b.Policy.Lock
	case s.Is(b.Owner):
		return spec.LockOf(s.Server)
	}
	return spec.Lock{On: true}
}

// tickets returns what closes a binding's route, without its withdrawn players. A route by token or name can't have a lock.
func (s *Snapshot) tickets(b spec.Binding, kind route.Kind) (t route.Tickets) {
	if lock := s.Lock(b); kind == route.ByTicket || kind == route.Plain && lock.On {
		t = s.ticketKeys.Lock(s.Key.Namespace)
		t.Since = lock.Since
	}
	return t
}
