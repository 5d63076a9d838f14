package ticket_test

import (
	"context"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	wire "gameserver.relay/relay/internal/wire/ticket"
	"gameserver.relay/relay/test/rig"
	"gameserver.relay/relay/ticket"
)

// edge is a socket with which a test plays the edge, so that it can do what a real one wouldn't. The black-box tests dial real ones.
type edge struct {
	*rig.UDP
	t *testing.T
}

func newEdge(t *testing.T) edge { return edge{rig.Player(t), t} }

// reply returns a challenge, unless the hello has the cookie for the port that it has come from.
func reply(hello []byte, port uint16) (b []byte, welcome bool) {
	h, err := wire.ParseHello(hello)
	if err != nil {
		return nil, false
	}
	signer, cookie := wire.NewSigner(key), [wire.CookieSize]byte{byte(port >> 8), byte(port)}
	e := h.Verify(signer.Sign(h.Body))
	if h.Cookie != cookie {
		return e.AppendChallenge(nil, cookie), false
	}
	return e.AppendWelcome(nil, signer.Sign(h.Body.AppendRenewed(nil, h.Body.Expires().Add(time.Hour)))), true
}

// welcome answers hellos until it has welcomed one, and returns its source. It ignores one address.
func (e edge) welcome(ignored netip.AddrPort) netip.AddrPort {
	for {
		hello, from := e.Next("a hello")
		if b, welcome := reply([]byte(hello), from.Port()); b != nil && from != ignored {
			if e.Send(from, string(b)); welcome {
				return from
			}
		}
	}
}

// admit returns the result of a dial, and its address.
func (e edge) admit(dial func() (*ticket.Conn, error)) (conn *ticket.Conn, player netip.AddrPort) {
	var (
		dialling sync.WaitGroup
		err      error
	)
	dialling.Go(func() { conn, err = dial() })
	player = e.welcome(netip.AddrPort{})
	dialling.Wait()
	require.NoError(e.t, err)
	e.t.Cleanup(func() { _ = conn.Close() })
	require.NoError(e.t, conn.SetDeadline(rig.Deadline()))
	return conn, player
}

func (e edge) dial(d *ticket.Dialer) (*ticket.Conn, netip.AddrPort) {
	signed := sign(e.t, time.Minute)
	return e.admit(func() (*ticket.Conn, error) { return d.DialUDP(e.t.Context(), e.Addr().String(), signed) })
}

// expectGame skips hellos, and returns the datagram's source.
func (e edge) expectGame(want string) netip.AddrPort {
	for {
		if got, from := e.Next(want); !wire.IsMessage([]byte(got)) {
			require.Equal(e.t, want, got)
			return from
		}
	}
}

func read(t *testing.T, conn net.Conn) string {
	b := make([]byte, 100)
	return string(b[:rig.Must(conn.Read(b))(t)])
}

func TestGameSeesOnlyItsServersDatagrams(t *testing.T) {
	e := newEdge(t)
	conn, player := e.dial(new(ticket.Dialer))
	assert.WithinDuration(t, time.Now().Add(time.Hour+time.Minute), conn.Ticket().Claims().Expires, rig.Patience)
	rig.Player(t).Send(player, "from a stranger")
	for _, payload := range []string{wire.Magic, wire.Magic + strings.Repeat("\x03", 53), "", wire.Magic[:7]} {
		e.Send(player, payload)
	}
	assert.Equal(t, []string{"", wire.Magic[:7]}, []string{read(t, conn), read(t, conn)})

	assert.ErrorContains(t, second(conn.Write([]byte(wire.Magic))), "mark a hello")
	assert.ErrorIs(t, second(conn.Write(make([]byte, 70_000))), syscall.EMSGSIZE)
	rig.Must(conn.Write([]byte("untouched")))(t)
	e.expectGame("untouched")
}

func TestDeadlinesAndCloseEndARead(t *testing.T) {
	e := newEdge(t)
	conn, player := e.dial(new(ticket.Dialer))
	time.AfterFunc(10*time.Millisecond, func() { _ = conn.SetDeadline(time.Now().Add(10 * time.Millisecond)) })
	_, err := conn.Read(nil)
	assert.True(t, os.IsTimeout(err), err)
	rig.Eventually(t, "the write deadline", func() bool { return os.IsTimeout(second(conn.Write(nil))) })

	conn.NetworkChanged()
	assert.Equal(t, player, e.welcome(netip.AddrPort{}), "hellos have no deadline")
	require.NoError(t, conn.SetDeadline(time.Time{}))
	e.Send(player, "after a timeout")
	assert.Equal(t, "after a timeout", read(t, conn))

	time.AfterFunc(10*time.Millisecond, func() { _ = conn.Close() })
	assert.ErrorIs(t, second(conn.Read(nil)), net.ErrClosed)
	assert.ErrorIs(t, second(conn.Write(nil)), net.ErrClosed)
}

func TestWrappedSocketStillReachesOtherHosts(t *testing.T) {
	e, other, signed := newEdge(t), rig.Player(t), sign(t, time.Minute)
	socket := rig.Must(net.ListenPacket("udp", ":0"))(t) // of both families, if the host has them
	conn, player := e.admit(func() (*ticket.Conn, error) { return new(ticket.Dialer).Wrap(t.Context(), socket, e.Addr(), signed) })
	rig.Must(conn.WriteTo([]byte("a query"), other.LocalAddr()))(t)
	assert.Equal(t, player, other.Expect("a query"))
	other.Send(player, wire.Magic)
	other.Send(player, "an answer")
	b := make([]byte, 100)
	n, from, err := conn.ReadFrom(b)
	require.NoError(t, err)
	assert.Equal(t, []string{"an answer", other.Addr().String()}, []string{string(b[:n]), from.String()})

	other.Send(player, "not for Read")
	e.Send(player, "the server's")
	assert.Equal(t, "the server's", read(t, conn))
	require.NoError(t, socket.Close())
	assert.ErrorIs(t, second(conn.Read(b)), net.ErrClosed)
}

func TestNewSocketTakesOverOnlyIfItIsAnswered(t *testing.T) {
	e, events := newEdge(t), make(chan ticket.Event, 100)
	conn, first := e.dial(&ticket.Dialer{Notify: func(_ *ticket.Conn, event ticket.Event) { events <- event }})
	conn.NetworkChanged()
	for from := first; from == first; {
		_, from = e.Next("a hello from a new socket")
	}
	rig.Must(conn.Write([]byte("in the silence")))(t)
	assert.Equal(t, first, e.expectGame("in the silence"))

	next := e.welcome(first)
	e.Send(next, "on the new socket")
	assert.Equal(t, "on the new socket", read(t, conn))
	assert.Equal(t, int(next.Port()), conn.LocalAddr().(*net.UDPAddr).Port)
	require.Len(t, events, 5)
	assert.Equal(t, []ticket.Event{ticket.Renewed, ticket.Silent, ticket.Recovered, ticket.Renewed, ticket.Moved}, []ticket.Event{<-events, <-events, <-events, <-events, <-events})
}

func TestSocketThatHearsTheServerIsKept(t *testing.T) {
	e := newEdge(t)
	conn, first := e.dial(new(ticket.Dialer))
	conn.NetworkChanged()
	hello, spare := "", first
	for spare == first {
		hello, spare = e.Next("a hello from a new socket")
	}
	e.Send(first, "the outage is over")
	require.Equal(t, "the outage is over", read(t, conn))
	challenge, _ := reply([]byte(hello), spare.Port())
	e.Send(spare, string(challenge))
	assert.Equal(t, first, e.welcome(netip.AddrPort{}))
}

func TestMoveIsReportedAfterTheCookieHasBeenDropped(t *testing.T) {
	e, events := newEdge(t), make(chan ticket.Event, 100)
	conn, _ := e.dial(&ticket.Dialer{Notify: func(_ *ticket.Conn, event ticket.Event) { events <- event }})
	conn.NetworkChanged()
	for hadCookie := true; hadCookie; {
		hello, _ := e.Next("a hello with no cookie")
		hadCookie = rig.Must(wire.ParseHello([]byte(hello)))(t).Cookie != [wire.CookieSize]byte{}
	}
	e.welcome(netip.AddrPort{})
	rig.Eventually(t, "the event", func() bool { return len(events) > 0 && <-events == ticket.Moved })
}

func TestRelayedChallengeMovesNothing(t *testing.T) {
	// The client is fed directly, at times of the test's choosing, so that a busy machine can't make the server seem silent.
	signed, now := sign(t, time.Minute), time.Now()
	conn := ticket.NewIdleConn(signed, now)
	exchange := func(port uint16) (events []ticket.Event) {
		b, _ := reply(conn.PollAt(now), port)
		return conn.ReceiveAt(b, now)
	}
	exchange(1)
	require.Equal(t, []ticket.Event{ticket.Renewed}, exchange(1))

	now = now.Add(wire.Keepalive)
	conn.ReceiveAt([]byte("a snapshot"), now)
	keepalive := conn.PollAt(now)
	relayed, _ := reply(keepalive, 2)
	welcome, _ := reply(keepalive, 1)
	conn.ReceiveAt(relayed, now)
	assert.Nil(t, conn.PollAt(now))
	assert.Equal(t, []ticket.Event{ticket.Renewed}, conn.ReceiveAt(welcome, now))

	now = now.Add(wire.Keepalive)
	conn.ReceiveAt([]byte("a snapshot"), now)
	exchange(2)
	now = now.Add(250 * time.Millisecond)
	assert.Equal(t, []ticket.Event{ticket.Renewed, ticket.Moved}, exchange(2), "a challenge that no welcome follows is real")
}

// stuckSocket's writes wait for it to be closed, as when its buffer is full.
type stuckSocket struct {
	net.PacketConn
	closed chan struct{}
}

func (s stuckSocket) WriteTo([]byte, net.Addr) (int, error) {
	<-s.closed
	return 0, net.ErrClosed
}

func (s stuckSocket) Close() error {
	close(s.closed)
	return s.PacketConn.Close()
}

func TestDialEndsWhileAHelloIsStuck(t *testing.T) {
	socket := stuckSocket{rig.Must(net.ListenPacket("udp", "127.0.0.1:0"))(t), make(chan struct{})}
	_, err := (&ticket.Dialer{Timeout: 50 * time.Millisecond}).Wrap(t.Context(), socket, newEdge(t).Addr(), sign(t, time.Minute))
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestDialTriesANamesOtherAddresses(t *testing.T) {
	dead, e, signed := newEdge(t), newEdge(t), sign(t, time.Minute)
	conn, _ := e.admit(func() (*ticket.Conn, error) {
		return new(ticket.Dialer).DialAny(t.Context(), []netip.AddrPort{{}, dead.Addr(), e.Addr()}, signed)
	})
	assert.Equal(t, e.Addr().String(), conn.RemoteAddr().String())

	a, b, c, v4 := netip.MustParseAddr("2001:db8::a"), netip.MustParseAddr("2001:db8::b"), netip.MustParseAddr("2001:db8::c"), netip.MustParseAddr("192.0.2.1")
	assert.Equal(t, []netip.Addr{a, v4, b, c}, ticket.OtherFamilySecond([]netip.Addr{a, b, c, v4}))
	assert.Equal(t, []netip.Addr{a, b}, ticket.OtherFamilySecond([]netip.Addr{a, b}))
}

func TestFailedDialSaysWhy(t *testing.T) {
	address, d := newEdge(t).Addr().String(), ticket.Dialer{Timeout: 20 * time.Millisecond}
	_, err := d.DialUDP(t.Context(), address, sign(t, -time.Hour))
	assert.ErrorIs(t, err, ticket.ErrNoAnswer)
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	assert.Regexp(t, "doesn't answer a ticket that it refuses, and by this machine's clock the ticket expired 1h.*`relay check`", err)
	assert.ErrorIs(t, second(d.DialUDP(t.Context(), address, sign(t, -25*time.Hour))), ticket.ErrExpired)
	assert.ErrorIs(t, second(d.DialTCP(t.Context(), address, sign(t, -25*time.Hour))), ticket.ErrExpired)
	assert.ErrorContains(t, second((&ticket.Dialer{Channel: ticket.Channels}).DialUDP(t.Context(), address, sign(t, time.Hour))), "channel 16")
	assert.ErrorContains(t, second(d.DialUDP(t.Context(), "127.0.0.1:0", sign(t, time.Hour))), "not one host's address and port")
	connected := rig.Must(net.Dial("udp", address))(t).(net.PacketConn)
	assert.ErrorContains(t, second(d.Wrap(t.Context(), connected, netip.MustParseAddrPort(address), sign(t, time.Hour))), "the socket is connected")

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = ticket.DialUDP(cancelled, address, sign(t, time.Hour))
	assert.ErrorIs(t, err, context.Canceled)
	assert.NotErrorIs(t, err, ticket.ErrNoAnswer)
}

// handshake runs one against a peer that writes what respond returns, a byte at a time. It returns the bytes that are left for the game.
func handshake(ctx context.Context, t *testing.T, respond func(hello []byte) []byte) (string, error) {
	client, server := net.Pipe()
	defer client.Close()
	go func() {
		for b := make([]byte, wire.MaxHelloSize); ; {
			n, err := server.Read(b)
			if err != nil {
				return
			}
			for _, c := range respond(b[:n]) {
				_, _ = server.Write([]byte{c})
			}
		}
	}()
	if err := ticket.Handshake(ctx, client, sign(t, time.Minute)); err != nil {
		return "", err
	}
	rest, err := io.ReadAll(io.LimitReader(client, int64(len("banner"))))
	return string(rest), err
}

func TestHandshake(t *testing.T) {
	assert.Equal(t, "banner", rig.Must(handshake(t.Context(), t, func(hello []byte) []byte {
		b, welcome := reply(hello, 1)
		if welcome {
			b = append(b, "banner"...)
		}
		return b
	}))(t))

	var hellos uint16
	assert.ErrorIs(t, second(handshake(t.Context(), t, func(hello []byte) []byte {
		hellos++
		b, _ := reply(hello, hellos)
		return b
	})), ticket.ErrNoSession)
	assert.EqualValues(t, 3, hellos)

	assert.ErrorContains(t, second(handshake(t.Context(), t, func([]byte) []byte { return []byte("HTTP/1.1 400") })), "may not take tickets")
	soon, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	assert.ErrorIs(t, second(handshake(soon, t, func([]byte) []byte { return nil })), ticket.ErrNoAnswer)
}
