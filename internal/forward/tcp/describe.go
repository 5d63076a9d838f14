package tcp

import (
	"iter"

	"gameserver.relay/relay/internal/forward/header"
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/sock"
)

// Sessions describes the connections for an operator. The listener may change between steps.
func (l *Listener) Sessions() iter.Seq[meter.Session] {
	return func(yield func(meter.Session) bool) {
		for c := range l.conns {
			if c.generation.ends != l.generation.ends { // it is the last owner's, and about to end
				continue
			}
			p := meter.Session{Address: c.address, Source: sock.Local(c.server.fd), Backend: c.backend, Answered: c.dialer == nil, Direct: c.direct}
			if d := c.dialer; d != nil && len(d.attempts) > 0 {
				p.Source, p.Backend = sock.Local(d.attempts[0].fd), d.attempts[0].backend
			}
			if header.Describe(&l.gate.Route.Policy, &p); !yield(p) {
				return
			}
		}
	}
}
