package ticket

import (
	"bytes"
	"errors"
	"net"
	"syscall"
	"time"

	wire "gameserver.relay/relay/internal/wire/ticket"
)

// errorPause keeps a socket that fails every read from taking a whole CPU.
const errorPause = 20 * time.Millisecond

// sayHellos sends each hello when it is due, until the Conn closes.
func (c *Conn) sayHellos() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-c.closed:
			return
		case <-c.rescheduled:
		case <-timer.C:
		}
		hello, due, events := c.poll(time.Now())
		c.report(events) // before the hello, or its reply's events could overtake these
		if hello != nil {
			c.send(hello)
		}
		timer.Reset(time.Until(due))
	}
}

// reschedule has sayHellos look at the client again.
func (c *Conn) reschedule() {
	select {
	case c.rescheduled <- struct{}{}:
	default:
	}
}

func (c *Conn) poll(now time.Time) (hello []byte, due time.Time, events []Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	cookie := c.client.Cookie()
	if hello = c.client.Poll(now); hello != nil && c.closeCause == nil {
		c.noteCookie(cookie, now)
		events = c.asking(now)
	}
	c.wakeAt = c.client.Due()
	return hello, c.wakeAt, events
}

// send writes without the mutex, since a socket whose buffer is full blocks, and reads and Close must go on.
// A hello that can't be sent is tried again like one that is lost.
func (c *Conn) send(hello []byte) {
	c.mu.Lock()
	socket, spare := c.socket, c.spare
	c.mu.Unlock()
	_, err := socket.WriteTo(hello, c.edgeAddr)
	if spare != nil {
		_, _ = spare.WriteTo(hello, c.edgeAddr)
	}
	if errors.Is(err, net.ErrClosed) { // by us, which says nothing about the network
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sendError = err; err != nil {
		c.disturbed = true
	}
}

// receiveFrom reads a socket until that closes. It doesn't wait for the game, which may not read for longer than a ticket lasts.
func (c *Conn) receiveFrom(socket net.PacketConn) {
	buffer := make([]byte, 1<<16)
	for {
		n, from, err := socket.ReadFrom(buffer)
		if _, fromNetwork := errors.AsType[syscall.Errno](err); fromNetwork && !isClosed(c.closed) {
			time.Sleep(errorPause)
			continue
		}
		if err != nil {
			if c.open == nil { // a socket of ours ends only when we close it
				c.fail(err)
			}
			return
		}
		forGame := c.open == nil && !wire.IsMessage(buffer[:n])
		if c.isEdge(from) {
			outcome, events := c.receive(socket, buffer[:n], time.Now())
			c.report(events)
			forGame = outcome == wire.ForGame
		}
		if forGame {
			select {
			case c.queue <- datagram{bytes.Clone(buffer[:n]), from}:
			default:
			}
		}
	}
}

func (c *Conn) receive(socket net.PacketConn, b []byte, now time.Time) (wire.Outcome, []Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if socket != c.socket && socket != c.spare {
		return wire.Ignored, nil
	}
	cookie := c.client.Cookie()
	outcome := c.client.Receive(b, now)
	switch outcome {
	case wire.ForGame:
		c.keep(socket)
		return outcome, c.heard()
	case wire.Challenged:
		c.keep(socket)
		c.noteCookie(cookie, now)
		c.reschedule()
	case wire.Welcomed:
		c.keep(socket)
		if !isClosed(c.joined) {
			close(c.joined)
		}
		c.reschedule()
		return outcome, c.welcomed()
	}
	return outcome, nil
}

func (c *Conn) report(events []Event) {
	if c.notify != nil {
		for _, e := range events {
			c.notify(c, e)
		}
	}
}
