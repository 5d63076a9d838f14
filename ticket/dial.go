package ticket

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	wire "gameserver.relay/relay/internal/wire/ticket"
)

// Channels is how many UDP sessions a player can have with one port of a server.
const Channels = wire.Channels

const (
	defaultTimeout = 10 * time.Second
	// nextAddressAfter allows for five hellos to each of a name's addresses, and for a slow path.
	nextAddressAfter = 2 * time.Second
	// Only an edge's clock decides. A player's is often in the wrong time zone, so a ticket is tried until it is this far past its expiry.
	maxClockError = 24 * time.Hour
)

var (
	// ErrNoAnswer is in the error of a dial that has got no authentic reply, which is also how an edge refuses a ticket.
	ErrNoAnswer = errors.New("no answer")
	// ErrNoSession is in the error of a dial whose ticket an edge has accepted, but not followed with a welcome.
	ErrNoSession = errors.New("no session")
	// ErrExpired is in the error of a dial that isn't tried, because its ticket expired over a day ago by the local clock.
	ErrExpired = errors.New("the ticket has expired")
)

// Dialer has the options for joining a server. The zero value is ready.
type Dialer struct {
	// Timeout limits a dial, as its context also does. The default is 10 seconds.
	Timeout time.Duration
	// Channel is below [Channels]. Each UDP socket that a player has open to one port of a server needs
	// its own, since a hello takes the channel's session from whichever socket had it.
	Channel uint8
	// Notify, if set, is told what happens to a UDP session. It is called on the Conn's
	// goroutines, perhaps before the dial returns. It must not block, or close the Conn.
	Notify func(*Conn, Event)
}

// DialUDP is [Dialer.DialUDP] with the default options.
func DialUDP(ctx context.Context, address string, t Ticket) (*Conn, error) {
	return new(Dialer).DialUDP(ctx, address, t)
}

// DialUDP opens a socket, and returns when the edge at HOST:PORT has welcomed the ticket. After that, ctx has no effect.
// If a name has several addresses, they take turns, at first of two seconds each.
func (d *Dialer) DialUDP(ctx context.Context, address string, t Ticket) (*Conn, error) {
	if err := d.check(t); err != nil {
		return nil, err
	}
	ctx, cancel := d.withTimeout(ctx)
	defer cancel()
	edges, err := resolve(ctx, address)
	if err != nil {
		return nil, err
	}
	return d.dialAny(ctx, edges, t)
}

// dialAny tries one address at a time, since hellos to two would take the session from each other.
func (d *Dialer) dialAny(ctx context.Context, edges []netip.AddrPort, t Ticket) (*Conn, error) {
	for wait := nextAddressAfter; len(edges) > 1; wait *= 2 {
		var silent []netip.AddrPort
		var failure error
		for _, edge := range edges {
			switch c, err := d.dial(ctx, edge, t, time.After(wait)); {
			case err == nil || ctx.Err() != nil:
				return c, err
			case errors.Is(err, net.ErrClosed): // by join, to move on
				silent = append(silent, edge)
			default:
				failure = err
			}
		}
		if edges = silent; edges == nil {
			return nil, failure
		}
	}
	return d.dial(ctx, edges[0], t, nil)
}

func (d *Dialer) dial(ctx context.Context, edge netip.AddrPort, t Ticket, moveOn <-chan time.Time) (*Conn, error) {
	if err := checkEdge(edge); err != nil {
		return nil, err
	}
	network := "udp6"
	if edge.Addr().Is4() {
		network = "udp4"
	}
	// A connected socket would keep its local address after the host had lost that.
	open := func() (net.PacketConn, error) { return net.ListenPacket(network, ":0") }
	socket, err := open()
	if err != nil {
		return nil, err
	}
	return d.start(socket, open, edge, t).join(ctx, t, moveOn)
}

// Wrap is DialUDP on the game's own socket, which must not be connected, and should be bound to no particular address.
// The Conn takes the socket over, and closes it, also if Wrap fails. The game can go on talking to other hosts through
// the Conn's ReadFrom and WriteTo.
func (d *Dialer) Wrap(ctx context.Context, socket net.PacketConn, edge netip.AddrPort, t Ticket) (*Conn, error) {
	if err := cmp.Or(d.check(t), checkEdge(unmap(edge)), checkUnconnected(socket), socket.SetDeadline(time.Time{})); err != nil {
		_ = socket.Close()
		return nil, err
	}
	ctx, cancel := d.withTimeout(ctx)
	defer cancel()
	return d.start(socket, nil, unmap(edge), t).join(ctx, t, nil)
}

func checkUnconnected(socket net.PacketConn) error {
	if udp, ok := socket.(*net.UDPConn); ok && udp.RemoteAddr() != nil {
		return errors.New("the socket is connected, so it couldn't roam: open it with net.ListenUDP")
	}
	return nil
}

func (d *Dialer) start(socket net.PacketConn, open func() (net.PacketConn, error), edge netip.AddrPort, t Ticket) *Conn {
	return newConn(socket, open, edge, wire.NewClient(t.wire, d.Channel, firstNonce(), time.Now()), d.Notify)
}

// join waits for the first welcome, or else closes the Conn. It gives up at moveOn unless the edge has answered by then.
func (c *Conn) join(ctx context.Context, t Ticket, moveOn <-chan time.Time) (*Conn, error) {
	select {
	case <-c.joined:
		return c, nil
	case <-moveOn:
		if c.challenged() {
			return c.join(ctx, t, nil)
		}
	case <-c.closed:
	case <-ctx.Done():
	}
	_ = c.Close() // which waits for its goroutines, so its fields are ours
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil, joinError(c.edge.String(), t, c.challenged(), cmp.Or(c.sendError, ctx.Err()))
	}
	return nil, fmt.Errorf("join %s: %w", c.edge, cmp.Or(ctx.Err(), c.closeCause))
}

func (c *Conn) challenged() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.challengedAt.IsZero()
}

func (d *Dialer) check(t Ticket) error {
	if d.Channel >= Channels {
		return fmt.Errorf("channel %d is not from 0 to %d", d.Channel, Channels-1)
	}
	return t.Usable()
}

// Usable returns the error with which any dial would fail at once, or nil. Only an edge can tell whether a ticket is valid.
func (t Ticket) Usable() error {
	switch expires := t.Claims().Expires; {
	case t.isZero():
		return errors.New("the ticket is empty")
	case time.Since(expires) > maxClockError:
		return fmt.Errorf("%w: it was good until %s, and this machine's clock says %s", ErrExpired,
			expires.UTC().Format(time.RFC3339), time.Now().UTC().Format(time.RFC3339))
	}
	return nil
}

func (d *Dialer) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, cmp.Or(d.Timeout, defaultTimeout))
}

// joinError explains a missing welcome. An edge gives no reason, so it names the likely ones.
func joinError(edge string, t Ticket, challenged bool, cause error) error {
	if challenged {
		return fmt.Errorf("%w at %s (%w): the edge accepts the ticket, but the server may be full or down; `relay check` says why", ErrNoSession, edge, cause)
	}
	var expired string
	if ago := time.Since(t.Claims().Expires); ago > 0 {
		expired = fmt.Sprintf(", and by this machine's clock the ticket expired %s ago", ago.Round(time.Second))
	}
	return fmt.Errorf("%w from %s (%w): an edge doesn't answer a ticket that it refuses%s; `relay check` says whether the ticket or the address is at fault",
		ErrNoAnswer, edge, cause, expired)
}

// firstNonce is random, since two dials can start within one tick of the clock.
func firstNonce() uint64 {
	var b [8]byte
	_, _ = rand.Read(b[:]) // it never fails
	return binary.BigEndian.Uint64(b[:])
}
