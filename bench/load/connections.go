package load

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/bench/lab"
	"gameserver.relay/relay/internal/forward/sock"
)

var noDelay = sock.Option{Level: unix.SOL_TCP, Name: unix.TCP_NODELAY, Value: 1}

// Streams is the TCP side of the players and the servers.
type Streams struct {
	lab       *lab.Lab
	endpoints Endpoints
	listener  int         // for every server
	tls       *tls.Config // nil for plain TCP
	held      []connection
	message   [MessageSize]byte
}

type connection struct {
	player, server int
	tls            *tls.Conn // over player, if the players speak TLS
}

// NewStreams has the servers listen.
func NewStreams(l *lab.Lab, endpoints Endpoints) (*Streams, error) {
	s := &Streams{lab: l, endpoints: endpoints}
	err := l.Servers.Do(func() (err error) {
		s.listener, err = sock.Open(unix.AF_INET, unix.SOCK_STREAM, noDelay,
			sock.Option{Level: unix.SOL_SOCKET, Name: unix.SO_REUSEADDR, Value: 1},
			sock.Option{Level: unix.SOL_TCP, Name: unix.TCP_DEFER_ACCEPT, Value: 5})
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(unix.Bind(s.listener, &unix.SockaddrInet4{Port: lab.GamePort}), unix.Listen(s.listener, math.MaxInt32)); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close resets every connection, so that none lingers with bytes to send.
func (s *Streams) Close() {
	for _, c := range s.held {
		for _, fd := range []int{c.player, c.server} {
			_ = unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1})
			sock.Close(fd)
		}
	}
	sock.Close(s.listener)
}

// Hold opens a connection for each of n players, over so many servers, and passes a
// message each way on each. It returns how many it got.
func (s *Streams) Hold(n, servers int) (int, error) {
	err := s.lab.Players.Do(func() error {
		for i := range n {
			c, err := s.dial(lab.PlayerAddr(i%lab.MaxPlayers), i%servers)
			if err != nil {
				return err
			}
			if err := await(func() (err error) { c.server, err = s.answer(); return err }); err != nil {
				sock.Close(c.player)
				return fmt.Errorf("accept: %w", err)
			}
			if err := s.playerRead(c); err != nil {
				sock.Close(c.player, c.server)
				return err
			}
			s.held = append(s.held, c)
		}
		return nil
	})
	return len(s.held), err
}

// Reached returns the address at which each held connection arrived.
func (s *Streams) Reached() (servers []netip.AddrPort) {
	for _, c := range s.held {
		servers = append(servers, sock.Local(c.server))
	}
	return servers
}

// dial connects from the calling thread's network, and sends a message. The zero address is its host's.
func (s *Streams) dial(from netip.Addr, server int) (connection, error) {
	fd, err := sock.Open(unix.AF_INET, unix.SOCK_STREAM, noDelay)
	if err != nil {
		return connection{}, err
	}
	c := connection{player: fd}
	if s.tls != nil {
		c.tls = tls.Client(spinningConn{fd: fd}, s.tls)
	}
	if from.IsValid() {
		err = unix.Bind(fd, sock.Sockaddr(netip.AddrPortFrom(from, 0)))
	}
	if err == nil {
		err = unix.Connect(fd, sock.Sockaddr(s.endpoints(server)))
	}
	if err == nil || errors.Is(err, unix.EINPROGRESS) {
		err = s.playerWrite(c)
	}
	if err != nil {
		sock.Close(fd)
		return connection{}, fmt.Errorf("connect: %w", err)
	}
	return c, nil
}

// answer accepts a connection whose message has arrived, if there is one, and echoes that.
func (s *Streams) answer() (int, error) {
	fd, _, err := unix.Accept4(s.listener, unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC)
	if err != nil {
		return 0, err
	}
	if err := cmp.Or(s.read(fd), s.write(fd)); err != nil {
		sock.Close(fd)
		return 0, err
	}
	return fd, nil
}

func (s *Streams) playerWrite(c connection) error {
	if c.tls != nil {
		return whole(c.tls.Write(s.message[:]))
	}
	return s.write(c.player)
}

func (s *Streams) playerRead(c connection) error {
	if c.tls != nil {
		return whole(c.tls.Read(s.message[:]))
	}
	return s.read(c.player)
}

func (s *Streams) write(fd int) error {
	return await(func() error { return whole(unix.Write(fd, s.message[:])) })
}

func (s *Streams) read(fd int) error {
	return await(func() error { return whole(unix.Read(fd, s.message[:])) })
}

// whole relies on a message being too small for anyone to split.
func whole(n int, err error) error {
	if err == nil && n != MessageSize {
		return io.ErrUnexpectedEOF
	}
	return err
}

// await spins for as long as call would block.
func await(call func() error) error {
	for deadline := clock() + answerTimeout; clock() < deadline; {
		if err := call(); !errors.Is(err, unix.EAGAIN) {
			return err
		}
	}
	return os.ErrDeadlineExceeded
}
