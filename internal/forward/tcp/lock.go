package tcp

import (
	"errors"
	"io"
	"net/netip"

	"gameserver.relay/relay/internal/forward/admit"
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/sock"
	"gameserver.relay/relay/internal/wire/ticket"
)

// maxHellos allow for a second challenge after a take-over.
const maxHellos = 3

// Lock checks the hellos that a connection starts with, on a port that needs tickets. It is called on the worker's loop.
type Lock interface {
	// Answer returns the reply to a hello for the gate's route, which is valid until the next call, or else refuses.
	Answer(h *ticket.Hello, gate *admit.Gate, player netip.AddrPort) (reply []byte, welcome bool, refusal meter.Reason)
}

// errReadAgain has a prereader called again, for the bytes after those that it discards.
var errReadAgain = errors.New("more is to be read")

// refusal is a prereader's error that has a reason of its own.
type refusal struct{ reason meter.Reason }

func (r refusal) Error() string { return r.reason.String() }

// helloReader returns the prereader of a locked port. routeNamed returns nil if the port has no such route.
func (w *Worker) helloReader(routeNamed func(server []byte) *Listener) prereader {
	return func(c *client, b []byte) (int, error) {
		h, err := ticket.ParseHello(b)
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return 0, err
		}
		if c.hellos++; err != nil || c.hellos > maxHellos {
			return 0, refusal{meter.NoTicket}
		}
		l := routeNamed(h.Body.Server())
		if l == nil {
			return 0, refusal{meter.BadTicket}
		}
		reply, welcome, reason := w.options.Lock.Answer(&h, l.gate, c.player)
		if reason != meter.None {
			return 0, refusal{reason}
		}
		if n, _ := sock.Send(c.fd, reply); n < len(reply) { // a new socket has room for it
			return 0, refusal{meter.SocketError}
		}
		if !welcome {
			return len(h.Message), errReadAgain
		}
		c.listener, c.holder = l, string(h.Body.Player())
		return len(h.Message), nil
	}
}

func (l *Listener) ifNamed(server []byte) *Listener {
	if l.gate.Route.Name != string(server) {
		return nil
	}
	return l
}

func (m *Mux) routeNamed(server []byte) *Listener {
	l, _ := m.table.Lookup(server)
	return l
}
