package ticket

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"

	wire "gameserver.relay/relay/internal/wire/ticket"
)

// maxQueued datagrams wait for the game to read them. Later ones are dropped, as by a socket's full buffer.
const maxQueued = 1024

var errMagic = errors.New("a game's datagram can't start with the 8 bytes that mark a hello")

// Conn is a UDP session with a game server. It carries the game's datagrams as they are, and meanwhile says the hellos
// that keep the session open and move it when the player's address changes. The game sees neither those nor their replies.
//
// A network that is down only loses datagrams: no call fails for that, and the game's own timeout decides when to give up.
// A Conn is safe for concurrent use.
type Conn struct {
	edge     netip.AddrPort
	edgeAddr *net.UDPAddr
	open     func() (net.PacketConn, error) // nil if the socket is the game's
	notify   func(*Conn, Event)

	queue          chan datagram
	joined, closed chan struct{}
	rescheduled    chan struct{}
	goroutines     sync.WaitGroup

	readDeadline, writeDeadline deadline

	mu         sync.Mutex
	client     *wire.Client
	socket     net.PacketConn
	closeCause error
	sendError  error     // of the last hello
	wakeAt     time.Time // when sayHellos next looks at the client
	path
}

var (
	_ net.Conn       = (*Conn)(nil)
	_ net.PacketConn = (*Conn)(nil)
)

type datagram struct {
	payload []byte
	from    net.Addr
}

func newConn(socket net.PacketConn, open func() (net.PacketConn, error), edge netip.AddrPort, client *wire.Client, notify func(*Conn, Event)) *Conn {
	c := &Conn{
		edge: edge, edgeAddr: net.UDPAddrFromAddrPort(edge), open: open, notify: notify, client: client, socket: socket,
		queue: make(chan datagram, maxQueued), joined: make(chan struct{}), closed: make(chan struct{}), rescheduled: make(chan struct{}, 1),
	}
	c.goroutines.Go(func() { c.receiveFrom(socket) })
	c.goroutines.Go(c.sayHellos)
	return c
}

// Ticket returns the newest ticket. It lasts for five minutes or more from the last welcome, so it is the one to dial again with.
func (c *Conn) Ticket() Ticket {
	c.mu.Lock()
	defer c.mu.Unlock()
	return Ticket{c.client.Ticket()}
}

// NetworkChanged moves the session without waiting to notice. Call it when the system reports another network.
func (c *Conn) NetworkChanged() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.client.NetworkChanged(time.Now())
	c.disturbed = true
	c.reschedule()
}

// Read returns the server's next datagram, cut to the size of b.
func (c *Conn) Read(b []byte) (int, error) {
	for {
		if n, from, err := c.ReadFrom(b); err != nil || c.isEdge(from) {
			return n, err
		}
	}
}

// ReadFrom is Read, except that a Conn from [Dialer.Wrap] also returns what other hosts send to the game's socket.
func (c *Conn) ReadFrom(b []byte) (int, net.Addr, error) {
	expired := c.readDeadline.expired()
	if err := c.unusable(expired); err != nil {
		return 0, nil, c.opError("read", err)
	}
	select {
	case d := <-c.queue:
		return copy(b, d.payload), d.from, nil
	case <-c.closed:
	case <-expired:
	}
	return 0, nil, c.opError("read", c.unusable(expired))
}

// Write sends the server one datagram.
func (c *Conn) Write(b []byte) (int, error) { return c.WriteTo(b, c.edgeAddr) }

// WriteTo is Write if addr is the edge's. Otherwise it sends from the same socket, and leaves the session alone.
func (c *Conn) WriteTo(b []byte, addr net.Addr) (int, error) {
	if err := c.unusable(c.writeDeadline.expired()); err != nil {
		return 0, c.opError("write", err)
	}
	toEdge := c.isEdge(addr)
	if toEdge && wire.IsMessage(b) {
		return 0, c.opError("write", errMagic)
	}
	c.mu.Lock()
	socket := c.socket
	if toEdge {
		if c.client.Sent(time.Now()); c.client.Due().Before(c.wakeAt) {
			c.reschedule()
		}
	}
	c.mu.Unlock()
	n, err := socket.WriteTo(b, addr)
	if err != nil && toEdge && !tooLarge(err) {
		return len(b), nil
	}
	return n, err
}

func tooLarge(err error) bool {
	const wsaemsgsize = syscall.Errno(10040) // Windows's, which package syscall lacks
	return errors.Is(err, syscall.EMSGSIZE) || errors.Is(err, wsaemsgsize)
}

// Close stops the hellos and closes the socket. The edge ends the session when its idle timeout has passed.
func (c *Conn) Close() error {
	first := c.fail(net.ErrClosed)
	c.goroutines.Wait()
	if !first {
		return c.opError("close", net.ErrClosed)
	}
	return nil
}

// fail ends the Conn, and reports whether it was open.
func (c *Conn) fail(cause error) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closeCause != nil {
		return false
	}
	c.closeCause = cause
	close(c.closed)
	_ = c.socket.Close()
	c.closeSpare()
	return true
}

// LocalAddr returns the address of the socket that is in use.
func (c *Conn) LocalAddr() net.Addr {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.socket.LocalAddr()
}

// RemoteAddr returns the edge's address.
func (c *Conn) RemoteAddr() net.Addr { return c.edgeAddr }

// SetDeadline implements [net.Conn]. No deadline affects the hellos.
func (c *Conn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

// SetReadDeadline implements [net.Conn].
func (c *Conn) SetReadDeadline(t time.Time) error {
	c.readDeadline.set(t)
	return nil
}

// SetWriteDeadline implements [net.Conn]. It is checked as a write starts, since a datagram doesn't wait for its receiver.
func (c *Conn) SetWriteDeadline(t time.Time) error {
	c.writeDeadline.set(t)
	return nil
}

func (c *Conn) isEdge(addr net.Addr) bool {
	udp, ok := addr.(*net.UDPAddr)
	return ok && udp != nil && unmap(udp.AddrPort()) == c.edge
}

// unusable returns why a call fails at once, or nil.
func (c *Conn) unusable(expired <-chan struct{}) error {
	switch {
	case isClosed(c.closed):
		return c.closeCause // which no longer changes
	case isClosed(expired):
		return os.ErrDeadlineExceeded
	}
	return nil
}

func (c *Conn) opError(op string, err error) error {
	return &net.OpError{Op: op, Net: "udp", Addr: c.edgeAddr, Err: err}
}
