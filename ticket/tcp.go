package ticket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	wire "gameserver.relay/relay/internal/wire/ticket"
)

// maxStreamHellos is as many as an edge reads from one connection.
const maxStreamHellos = 3

var errNotAReply = errors.New("what came is not an edge's reply, so the port may not take tickets")

// DialTCP is [Dialer.DialTCP] with the default options.
func DialTCP(ctx context.Context, address string, t Ticket) (*net.TCPConn, error) {
	return new(Dialer).DialTCP(ctx, address, t)
}

// DialTCP connects to HOST:PORT, and returns when the edge has welcomed the ticket. The next bytes are the game's own.
// For TLS, pass the result to tls.Client. Unlike a UDP session, a connection neither survives a change of address nor renews its ticket.
func (d *Dialer) DialTCP(ctx context.Context, address string, t Ticket) (*net.TCPConn, error) {
	if err := t.Usable(); err != nil {
		return nil, err
	}
	ctx, cancel := d.withTimeout(ctx)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	if err := Handshake(ctx, conn, t); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn.(*net.TCPConn), nil
}

// Handshake shows a ticket on a new connection, and returns when the edge has welcomed it or ctx ends.
// It reads none of the game's bytes. After an error the connection is of no use, and the caller closes it.
func Handshake(ctx context.Context, conn net.Conn, t Ticket) error {
	if err := t.Usable(); err != nil {
		return err
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Unix(1, 0)) })
	challenged, err := greet(conn, t.wire)
	if !stop() {
		err = cmp.Or(ctx.Err(), err)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, context.Canceled), errors.Is(err, errNotAReply):
		return fmt.Errorf("join %s: %w", conn.RemoteAddr(), err)
	}
	return joinError(fmt.Sprint(conn.RemoteAddr()), t, challenged, err)
}

func greet(conn io.ReadWriter, t wire.Ticket) (challenged bool, err error) {
	hello := wire.Hello{Nonce: firstNonce()}
	for range maxStreamHellos {
		message, exchange := hello.Append(nil, t)
		if _, err := conn.Write(message); err != nil {
			return challenged, err
		}
		b, err := readReply(conn)
		if err != nil {
			return challenged, err
		}
		reply, ok := exchange.ParseReply(b, t)
		switch {
		case !ok:
			return challenged, errNotAReply
		case reply.Welcome:
			return challenged, nil
		}
		hello.Nonce++
		hello.Cookie, challenged = reply.Cookie, true
	}
	return true, errors.New("every hello was challenged")
}

// readReply reads no further than the reply's end.
func readReply(r io.Reader) ([]byte, error) {
	b := make([]byte, wire.WelcomeSize)
	const known = len(wire.Magic) + 1 // enough to tell the size
	if _, err := io.ReadFull(r, b[:known]); err != nil {
		return nil, err
	}
	if !wire.IsMessage(b) {
		return nil, errNotAReply
	}
	b = b[:wire.ReplySize(b)]
	_, err := io.ReadFull(r, b[known:])
	return b, err
}
