package kerneltcp

import (
	"slices"
	"time"

	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/nat"
	"gameserver.relay/relay/internal/wire/packet"
)

// sendOn does with a player's segment what the program would have.
func (c *conn) sendOn(e *nat.Event) {
	if !e.Whole && !e.Opens() {
		return
	}
	s := e.Segment
	keep, set := c.listener.worker.options.DSCP.TOS()
	s.IP = c.toServer.IP()
	if s.TOS = e.TOS&keep | set; s.Opens() {
		s.ClampMSS(c.mss())
	}
	c.listener.worker.send(s)
}

// keepAlive probes a side that has been silent, as a socket would, and removes the connection once one is dead.
//
// Only a side that still answers is reset. If both are silent, the load balancer has probably
// moved the player to another edge, where the connection goes on and a reset would end it.
// The server's answers can come here until that edge has probed too. So only an answer in the
// last third of the wait counts, and both sides are probed then.
func (c *conn) keepAlive(now time.Duration) (next time.Duration, alive bool) {
	idle := c.listener.worker.options.Keepalive
	player, server := now-max(c.player.LastSeen, c.opened), now-max(c.server.LastSeen, c.opened)
	longest := max(player, server)
	if longest >= 3*idle {
		if server-player >= 2*idle {
			c.resetPlayer()
		}
		if player-server >= 2*idle {
			c.resetServer()
		}
		c.remove(meter.EndTimeout)
		return 0, false
	}
	if player >= idle || longest >= 2*idle {
		c.probe(c.fromPlayer.Reverse(), &c.player, &c.server)
	}
	if server >= idle || longest >= 2*idle {
		c.probeServer()
	}
	return now + max(idle-longest, idle/3), true
}

func (c *conn) probeServer() { c.probe(c.toServer, &c.server, &c.player) }

// probe sends a segment from just before what a side expects, which it must answer.
// The answer reaches the other side as a duplicate ACK.
func (c *conn) probe(t nat.Tuple, to, from *nat.State) {
	c.listener.worker.send(packet.Segment{IP: t.IP(), Seq: to.Ack - 1, Ack: from.Ack, Flags: packet.ACK, Window: 1})
}

// abort resets both sides, and removes the connection.
func (c *conn) abort(why meter.End) {
	if c.read(); c.state == opening || c.state == established {
		c.resetPlayer()
		c.resetServer()
	}
	c.remove(why)
}

// abortQuietly is abort for a player whose address may be forged, and who is therefore sent nothing.
func (c *conn) abortQuietly(why meter.End) {
	if c.read(); c.state == opening {
		c.resetServer()
	}
	c.remove(why)
}

func (c *conn) resetPlayer() { c.reset(c.fromPlayer.Reverse(), &c.player, &c.server) }
func (c *conn) resetServer() { c.reset(c.toServer, &c.server, &c.player) }

// reset needs exactly the sequence number that a side expects (RFC 5961). That is what it
// last acknowledged if the data since then was lost, and the end of that data if it wasn't.
func (c *conn) reset(t nat.Tuple, to, from *nat.State) {
	for _, seq := range slices.Compact([]uint32{from.Next, to.Ack}) {
		c.listener.worker.send(packet.Segment{IP: t.IP(), Seq: seq, Ack: to.Next, Flags: packet.RST | packet.ACK})
	}
}
