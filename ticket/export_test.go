package ticket

import (
	"context"
	"net"
	"net/netip"
	"time"

	wire "gameserver.relay/relay/internal/wire/ticket"
)

var OtherFamilySecond = otherFamilySecond

func (d *Dialer) DialAny(ctx context.Context, edges []netip.AddrPort, t Ticket) (*Conn, error) {
	ctx, cancel := d.withTimeout(ctx)
	defer cancel()
	return d.dialAny(ctx, edges, t)
}

// NewIdleConn returns a Conn with no socket and no goroutines, for PollAt and ReceiveAt.
func NewIdleConn(t Ticket, now time.Time) *Conn {
	return &Conn{client: wire.NewClient(t.wire, 0, 0, now), socket: noSocket{}, joined: make(chan struct{})}
}

type noSocket struct{ net.PacketConn }

func (c *Conn) PollAt(now time.Time) []byte {
	hello, _, _ := c.poll(now)
	return hello
}

func (c *Conn) ReceiveAt(b []byte, now time.Time) []Event {
	_, events := c.receive(c.socket, b, now)
	return events
}
