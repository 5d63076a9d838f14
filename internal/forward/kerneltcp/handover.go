package kerneltcp

import (
	"cmp"
	"net/netip"
	"time"

	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/nat"
	"gameserver.relay/relay/internal/forward/snapshot"
	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/wire/packet"
)

// In a take-over, the new process makes the same entries in a table of its own. Either program can then
// forward any segment, so none waits for the pause, and the old one is removed only after the commit.

// Save describes the connections, and changes nothing. A player whose agent has yet to answer sends the SYN again.
func (w *Worker) Save() (saved []snapshot.KernelConn) {
	now := w.loop.Now()
	for match, c := range w.conns {
		if match != c.fromPlayer || c.state == asking || c.state == ended {
			continue
		}
		c.read()
		s := snapshot.KernelConn{
			Key: c.listener.gate.Route.Key, Owner: c.listener.gate.Route.Owner,
			Player: c.fromPlayer.Source, Public: c.fromPlayer.Destination, Source: c.toServer.Source, Backend: c.backend,
			Established: c.player.HandshakeDone, FromPlayer: saveState(&c.player, now), FromServer: saveState(&c.server, now),
		}
		if c.agent != nil {
			s.AgentPort = c.toServer.Destination.Port()
		}
		saved = append(saved, s)
	}
	return saved
}

// HandedOver must follow Save at once, if the other process has committed. That process counts bytes from the
// sequence numbers that were saved, whichever program has forwarded them, so this one counts no more.
func (w *Worker) HandedOver() {
	w.handedOver = true
	for _, c := range w.conns {
		if c.state == ended {
			c.record(c.closedBy)
		}
	}
}

func saveState(s *nat.State, now time.Duration) snapshot.KernelStream {
	return snapshot.KernelStream{Silence: now - max(s.LastSeen, 0), Flags: uint8(s.Flags), ISN: s.ISN, Ack: s.Ack, Next: s.Next}
}

func restoreState(s *snapshot.KernelStream, now time.Duration, handshakeDone bool) nat.State {
	return nat.State{LastSeen: now - s.Silence, Flags: packet.Flags(s.Flags), ISN: s.ISN, Ack: s.Ack, Next: s.Next, HandshakeDone: handshakeDone}
}

// Restore takes over a connection if the route allows it, and reports whether it has. It sends nothing.
func (l *Listener) Restore(old *snapshot.KernelConn) bool {
	r, now := &l.gate.Route, l.worker.loop.Now()
	if !r.SameServer(old.Owner, old.Backend) || l.gate.Readmit(old.Player) != meter.None {
		return false
	}
	dial := netip.AddrPortFrom(old.Backend.Addr(), cmp.Or(old.AgentPort, old.Backend.Port()))
	c, err := l.newConn(nat.Tuple{Protocol: route.TCP, Source: old.Player, Destination: old.Public}, old.Backend, dial)
	if err != nil {
		return false
	}
	c.toServer.Source, c.player, c.server = old.Source, restoreState(&old.FromPlayer, now, old.Established), restoreState(&old.FromServer, now, true)
	if c.add(); old.AgentPort != 0 {
		c.agent = &agent{tenant: r.Tenant}
	}
	if c.install() != nil || old.Established && l.gate.Reestablish(c.entry, old.Player.Addr()) != meter.None {
		c.remove(meter.EndLimit)
		return false
	}
	if old.Established {
		c.setEstablished()
	}
	l.worker.loop.Schedule(&c.timer, now, c)
	return true
}
