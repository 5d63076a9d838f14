package udp

import (
	"bytes"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/disguise"
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/seal"
	"gameserver.relay/relay/internal/forward/sock"
	"gameserver.relay/relay/internal/route"
)

const (
	// maxHeld bounds the datagrams that wait for their sockets, for a millisecond as a rule.
	maxHeld = 4 << 20

	// heldOverhead is what even an empty one costs.
	heldOverhead = 64
)

// guest is a session in a sidecar. Its upstream socket is its own, and has the player's address.
type guest struct {
	*session
	sidecar *Sidecar
	last    seal.Header // the newest

	held  [][]byte      // until it has a socket
	lent  disguise.Flow // from then on
	ended bool
}

func (l *Sidecar) welcome(edge flow, h seal.Header) *guest {
	w, g := l.worker, &guest{sidecar: l, last: h}
	g.session = l.add(edge, w.newUpstream(0, g), endpoint{}, h.Game.Port())
	l.guests[visit{h.Player, h.Game.Port()}] = g
	l.desk.Lend(disguise.Flow{Protocol: route.UDP, Player: h.Player, Game: h.Game}, func(s disguise.Socket, err error) {
		w.loop.Post(func() { g.seat(s, err) })
	})
	return g
}

func (g *guest) hold(payload []byte) {
	l := g.sidecar
	if l.held > maxHeld {
		l.gate.Dropped(meter.SendBufferFull, 1)
		return
	}
	l.held += len(payload) + heldOverhead
	g.held = append(g.held, bytes.Clone(payload))
}

// seat takes what the desk has come up with, and sends what has waited for it.
func (g *guest) seat(s disguise.Socket, err error) {
	if err == nil {
		err = g.connect(s)
	}
	account := g.sidecar.gate.Account
	for _, payload := range g.held {
		g.sidecar.held -= len(payload) + heldOverhead
		failure := err
		if err == nil {
			_, failure = unix.Write(s.FD, payload)
		}
		if failure != nil {
			account.Dropped(meter.ReasonFor(failure), 1)
			continue
		}
		account.Forwarded(meter.ToServer, 1, uint64(len(payload)))
	}
	if g.held = nil; err != nil && !g.ended {
		g.end()
	}
}

func (g *guest) connect(s disguise.Socket) (err error) {
	u, w := g.upstream, g.sidecar.worker
	u.fd, u.family, u.port, g.lent = s.FD, sock.Family(s.Game.Addr()), s.Player.Port(), s.Flow
	if g.ended {
		g.giveBack()
		return unix.ECANCELED
	}
	delete(u.sessions, g.backend)
	g.backend = endpointOf(s.Game)
	u.sessions[g.backend] = g.session
	// Being connected tells it from the same player's sockets for the game's other ports.
	if err = sock.Set(u.fd, bufferOptions...); err == nil {
		err = unix.Connect(u.fd, sock.Sockaddr(s.Game))
	}
	if err == nil {
		err = w.watch(&u.socket, u)
	}
	return err
}

func (g *guest) release(*session) {
	delete(g.sidecar.guests, visit{g.last.Player, g.gamePort})
	if g.ended = true; g.upstream.fd >= 0 {
		g.giveBack()
	}
}

func (g *guest) giveBack() {
	g.sidecar.worker.closeSocket(&g.upstream.socket)
	g.sidecar.desk.Return(g.lent)
}
