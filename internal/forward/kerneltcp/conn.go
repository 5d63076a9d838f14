package kerneltcp

import (
	"cmp"
	"net/netip"
	"time"

	"gameserver.relay/relay/internal/forward/admit"
	"gameserver.relay/relay/internal/forward/loop"
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/nat"
	"gameserver.relay/relay/internal/wire/packet"
)

const (
	// handshakeTimeout is how long a player has to acknowledge the server's SYN, which a forged one never does.
	handshakeTimeout = 10 * time.Second

	// An ended connection keeps its entries until it has been silent for linger, for its last
	// retransmissions. After a reset there are none. maxLinger is for a peer that goes on sending.
	linger, resetLinger, maxLinger = 20 * time.Second, time.Second, 2 * time.Minute

	// An ended connection's last record waits for the server's last acknowledgement.
	lastAckInterval, lastAckTimeout = 200 * time.Millisecond, 5 * time.Second
)

// state is where a connection is in its life. It only moves forward.
type state uint8

const (
	asking  state = iota // its agent has yet to answer, so it has no entries
	opening              // its handshake isn't over, so it can be evicted
	established
	ended // the gate no longer counts it
)

// conn is a connection's two entries, and what has been seen of them.
type conn struct {
	listener             *Listener
	fromPlayer, toServer nat.Tuple
	backend              netip.AddrPort
	playerHop, serverHop hop
	agent                *agent // nil unless toServer leads to one

	state           state
	entry           admit.Entry // until it is established
	opened, endedAt time.Duration
	player, server  nat.State                // of what each has sent, as last read
	bytes           [meter.Directions]uint64 // that have been counted
	closedBy        meter.End                // set if its two ends have ended it
	recorded        bool                     // it has had its last record
	timer           loop.Timer
	nextSYN         *nat.Event // of another connection from the same port, while this one is established
	nextSYNAt       time.Duration
}

// add counts an admitted connection.
func (c *conn) add() {
	l := c.listener
	l.conns[c], l.worker.conns[c.fromPlayer], l.worker.conns[c.toServer.Reverse()] = struct{}{}, c, c
	c.entry = l.gate.Open(c)
}

// begin makes the entries, and sends on the segment that the connection was opened for.
func (c *conn) begin(e *nat.Event) {
	w, now := c.listener.worker, c.listener.worker.loop.Now()
	c.player = nat.State{LastSeen: now, Flags: packet.SYN, ISN: e.Seq, Next: e.Seq + 1}
	c.server = nat.State{LastSeen: nat.Never, HandshakeDone: true}
	if !e.Opens() { // the agent has vouched for it
		c.player = nat.State{LastSeen: now, Flags: packet.SYN, Ack: e.Ack, Next: e.Seq, HandshakeDone: true}
		c.server.Flags, c.server.Ack = packet.SYN, e.Seq
	}
	if err := c.install(); err != nil {
		c.remove(meter.EndReplaced)
		c.listener.splice(e, err)
		return
	}
	c.sendOn(e)
	w.loop.Schedule(&c.timer, now, c)
}

// install accepts the server's segments only from its own interface, so that nobody outside can pose as it.
func (c *conn) install() error {
	table, mss := c.listener.worker.program, c.mss()
	c.state = opening
	if table.Put(c.toServer.Reverse(), &nat.Entry{
		Rewrite: c.fromPlayer.Reverse(), In: c.serverHop.link, Out: c.playerHop.link, Flags: nat.Reroute | nat.ToPlayer, MSS: mss, State: c.server,
	}) != nil || table.Put(c.fromPlayer, &nat.Entry{Rewrite: c.toServer, Out: c.serverHop.link, Flags: nat.Reroute, MSS: mss, State: c.player}) != nil {
		return errTableFull
	}
	return nil
}

func (c *conn) mss() uint16 {
	return packet.MSS(min(c.playerHop.mtu, c.serverHop.mtu), c.backend.Addr())
}

// receive takes a segment that came before the entries were made, or a SYN that isn't this connection's.
func (c *conn) receive(e *nat.Event) {
	switch {
	case c.state == asking || e.Tuple() != c.fromPlayer:
	case !e.Opens() || e.Seq == c.player.ISN:
		c.sendOn(e)
	case c.state == established:
		// The SYN may be forged, so it waits until the server says that this connection is over. If the server
		// still has it, it answers the probe with an ACK, and a player who has really started again resets it.
		c.nextSYN, c.nextSYNAt = e, c.listener.worker.loop.Now()
		c.probeServer()
	default:
		c.replaceBy(e)
	}
}

func (c *conn) replaceBy(syn *nat.Event) {
	c.abortQuietly(meter.EndReplaced)
	c.listener.worker.newFlow(syn)
}

// read updates what has been seen, and counts the bytes since the last time.
func (c *conn) read() {
	if c.state == asking || c.listener.worker.handedOver {
		return
	}
	table, gate := c.listener.worker.program, c.listener.gate
	player, _ := table.Get(c.fromPlayer)
	server, _ := table.Get(c.toServer.Reverse())
	if c.player, c.server = player.State, server.State; c.recorded {
		return
	}
	total := [meter.Directions]int64{meter.ToServer: server.Acknowledged, meter.ToPlayer: server.Sent}
	if player.State.Flags&packet.FIN != 0 && server.Ack == player.Next {
		total[meter.ToServer]--
	}
	for d := range meter.Directions {
		bytes := max(uint64(max(total[d], 0)), c.bytes[d])
		gate.Forwarded(d, 0, bytes-c.bytes[d])
		c.bytes[d] = bytes
	}
}

// Expire looks at the connection, when its timer is due or the program has seen it change.
func (c *conn) Expire(now time.Duration) {
	if c.state == asking {
		return
	}
	c.read()
	next, goesOn := now, true
	if c.state == opening {
		next, goesOn = c.checkOpening(now)
	}
	if goesOn && c.state == established {
		next, goesOn = c.checkEstablished(now)
	}
	if goesOn && c.state == ended {
		next, goesOn = c.checkEnded(now)
	}
	if goesOn {
		c.listener.worker.loop.Schedule(&c.timer, next, c)
	}
}

// Each of these returns when to look again, or false if it has removed the connection.

func (c *conn) checkOpening(now time.Duration) (time.Duration, bool) {
	gate, answered := c.listener.gate, c.server.Flags&packet.SYN != 0
	deadline := c.opened + cmp.Or(gate.Route.ConnectTimeout, c.listener.worker.options.ConnectTimeout)
	switch {
	case c.player.HandshakeDone:
		if refusal := gate.Establish(c.entry, c.fromPlayer.Source.Addr()); refusal != meter.None {
			gate.Dropped(refusal, 1)
			c.abort(refusal.End())
			return 0, false
		}
		c.setEstablished()
	case !answered && c.server.Flags&packet.RST != 0:
		c.backendFailed(meter.ConnectRefused, now)
		c.remove(meter.EndFailed)
		return 0, false
	case !answered && now >= deadline:
		c.backendFailed(meter.ConnectTimeout, now)
		c.abort(meter.EndFailed)
		return 0, false
	case answered && now >= c.opened+handshakeTimeout:
		c.abortQuietly(meter.EndTimeout)
		return 0, false
	case !answered:
		return min(now+time.Second, deadline), true
	}
	return now + time.Second, true
}

func (c *conn) setEstablished() {
	c.state = established
	c.listener.gate.RouteCounters.Offloaded.Add(1)
	c.listener.gate.RouteState.Balancer.ReportSuccess(c.backend)
}

func (c *conn) backendFailed(reason meter.Reason, now time.Duration) {
	gate := c.listener.gate
	if gate.Dropped(reason, 1); len(gate.Route.Backends) > 1 {
		gate.BackendFailed(c.backend, now)
	}
}

// checkEstablished believes only the server about a reset. Anyone can send one with the player's address, and
// the server knows if its sequence number was right. If it was, the server answers a probe with a reset of its own.
func (c *conn) checkEstablished(now time.Duration) (time.Duration, bool) {
	if c.server.Flags&packet.RST != 0 || c.player.Flags&c.server.Flags&packet.FIN != 0 {
		c.closedBy = c.ending()
		c.release()
		if c.endedAt = now; c.nextSYN != nil && now < c.nextSYNAt+time.Second { // by then the player has sent it again
			c.replaceBy(c.nextSYN)
			return 0, false
		}
		return now, true
	}
	if c.player.Flags&packet.RST != 0 {
		c.probeServer()
	}
	next, alive := c.keepAlive(now)
	if alive && c.agent != nil {
		next = min(next, c.checkAgent(now))
	}
	return next, alive
}

func (c *conn) checkEnded(now time.Duration) (time.Duration, bool) {
	wait := linger
	if c.server.Flags&packet.RST != 0 {
		wait = resetLinger
	}
	deadline := min(max(c.player.LastSeen, c.server.LastSeen)+wait, c.endedAt+maxLinger)
	if now >= deadline {
		c.remove(meter.EndClosed)
		return 0, false
	}
	// The player's last bytes count once the server has acknowledged them, which can be after both FINs.
	if c.server.Flags&packet.RST != 0 || c.server.Ack == c.player.Next || now >= c.endedAt+lastAckTimeout {
		c.record(c.closedBy)
	}
	if !c.recorded {
		return min(deadline, now+lastAckInterval), true
	}
	return deadline, true
}

// Evict resets the connection, and counts that.
func (c *conn) Evict(reason meter.Reason) {
	if c.state != ended {
		c.listener.worker.Counters.Evicted[reason]++
	}
	if reason == meter.Denied {
		c.abort(reason.End())
	} else {
		c.abortQuietly(reason.End())
	}
}

// ending is for a connection that its two ends have ended. A server that is reset by the player says so with a reset of its own.
func (c *conn) ending() meter.End {
	switch {
	case c.player.Flags&packet.RST != 0:
		return meter.EndPlayerReset
	case c.server.Flags&packet.RST != 0:
		return meter.EndServerReset
	}
	return meter.EndClosed
}

// release tells the gate that the connection is over, unless it knows.
func (c *conn) release() {
	switch gate := c.listener.gate; c.state {
	case established:
		gate.CloseEstablished(c.fromPlayer.Source.Addr())
		gate.RouteCounters.Offloaded.Add(-1)
	case asking, opening:
		gate.CloseUnanswered(c.entry)
	case ended:
	}
	if c.state = ended; c.agent != nil {
		c.agent.request.Cancel()
	}
}

func (c *conn) remove(why meter.End) {
	l, w := c.listener, c.listener.worker
	c.record(why)
	c.release()
	w.loop.Cancel(&c.timer)
	for _, match := range []nat.Tuple{c.fromPlayer, c.toServer.Reverse()} {
		w.program.Delete(match)
		delete(w.conns, match)
	}
	delete(l.conns, c)
}
