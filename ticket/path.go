package ticket

import (
	"net"
	"time"

	wire "gameserver.relay/relay/internal/wire/ticket"
)

// Event is something that has happened to a UDP session. None needs any action.
type Event uint8

const (
	// Renewed follows each welcome. [Conn.Ticket] has the new ticket.
	Renewed Event = iota + 1
	// Moved says that the player has proved their address again, most likely because it has changed or another edge has answered.
	Moved
	// Silent says that hellos have been sent for two seconds, and nothing has come from the edge or the server.
	Silent
	// Recovered says that a silence has ended.
	Recovered
)

const (
	silenceAfter = 2 * time.Second
	// spareLifetime is how long a new socket is tried before the next.
	spareLifetime = 5 * time.Second
	// An edge takes a cookie for two minutes, so a challenge to a younger one than this means that something has changed.
	freshCookie = 110 * time.Second
)

// path is what a Conn knows about its way to the edge. The Conn's mutex guards it.
type path struct {
	askingSince  time.Time // of the first hello since anything was heard, or zero
	challengedAt time.Time // when the client last took a cookie
	silent       bool
	moving       bool
	disturbed    bool // since the last welcome, a hello couldn't be sent or the game has reported another network

	// A socket may be dead after the host has slept, or be tied by a load balancer to an edge that has gone. So during a
	// silence the hellos go from a spare too. It takes over only if it is answered, since the session may well be alive.
	spare      net.PacketConn
	spareSince time.Time
}

// asking notes that a hello is about to be sent.
func (c *Conn) asking(now time.Time) []Event {
	if c.askingSince.IsZero() {
		c.askingSince = now
	}
	if !c.client.Joined() || now.Sub(c.askingSince) < silenceAfter {
		return nil
	}
	if c.open != nil && now.Sub(c.spareSince) >= spareLifetime {
		c.closeSpare()
		if spare, err := c.open(); err == nil { // or else the next hello tries again
			c.spare, c.spareSince = spare, now
			c.goroutines.Go(func() { c.receiveFrom(spare) })
		}
	}
	if c.silent {
		return nil
	}
	c.silent = true
	return []Event{Silent}
}

// keep chooses the socket on which the edge or the server has been heard, and closes the other.
func (c *Conn) keep(answered net.PacketConn) {
	if answered == c.spare {
		c.socket, c.spare, c.moving = c.spare, c.socket, true
	}
	c.closeSpare()
}

func (p *path) closeSpare() {
	if p.spare != nil {
		_ = p.spare.Close()
		p.spare = nil
	}
}

// noteCookie does nothing unless the client has just taken a challenge's cookie in place of the given one.
// It tells a move from the challenges that follow a cookie's expiry or mere loss.
func (c *Conn) noteCookie(before wire.Cookie, now time.Time) {
	if cookie := c.client.Cookie(); cookie == before || cookie == (wire.Cookie{}) {
		return
	}
	hadCookie := before != wire.Cookie{}
	if c.client.Joined() && (c.disturbed || hadCookie && now.Sub(c.challengedAt) < freshCookie) {
		c.moving = true
	}
	c.challengedAt = now
}

func (p *path) welcomed() []Event {
	events := append(p.heard(), Renewed)
	if p.moving {
		events = append(events, Moved)
	}
	p.moving, p.disturbed = false, false
	return events
}

func (p *path) heard() []Event {
	if p.askingSince = (time.Time{}); !p.silent {
		return nil
	}
	p.silent = false
	return []Event{Recovered}
}
