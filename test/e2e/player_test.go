//go:build e2e

package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/websocket"
)

const (
	tick       = 20 * time.Millisecond
	maxPackets = int(30 * time.Minute / tick)
)

// transports are also the names of a server's ports.
var transports = []string{"udp", "tcp", "websocket"}

// join opens a session, and checks that the right server answers.
func join(transport, address, server string) (conn net.Conn, err error) {
	network := strings.Replace(transport, "websocket", "tcp", 1)
	socket, err := dial(network, address)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = socket.Close()
		}
	}()
	_ = socket.SetDeadline(time.Now().Add(2 * time.Second))
	if conn = socket; transport == "websocket" {
		config, err := websocket.NewConfig("ws://"+address, "http://"+address)
		if err != nil {
			return nil, err
		}
		if conn, err = websocket.NewClient(config, socket); err != nil {
			return nil, err
		}
	}
	if _, err := fmt.Fprintln(conn, "hello"); err != nil {
		return nil, err
	}
	if reply, err := bufio.NewReader(conn).ReadString('\n'); reply != server+":hello\n" {
		return nil, errors.Join(fmt.Errorf("the reply was %q", reply), err)
	}
	return conn, socket.SetDeadline(time.Time{})
}

// player sends a numbered packet every tick, in one session that it never reopens.
type player struct {
	name string
	conn net.Conn

	mu         sync.Mutex
	sent       int
	unanswered map[int]bool
	err        error
}

func newPlayer(t *testing.T, transport, address, server string) *player {
	t.Helper()
	p := &player{name: transport + " player of " + server, unanswered: map[int]bool{}}
	// A load balancer, or kube-proxy, may follow the Service's status by a while.
	eventually(t, "the "+p.name+" to join at "+address, func(t *assert.CollectT) {
		var err error
		p.conn, err = join(transport, address, server)
		require.NoError(t, err)
	})
	var group sync.WaitGroup
	group.Go(func() { p.fail(p.send()) })
	group.Go(func() { p.fail(p.receive(server)) })
	t.Cleanup(func() { _ = p.conn.Close(); group.Wait() })
	return p
}

func (p *player) send() error {
	for n := range maxPackets {
		p.mu.Lock()
		p.unanswered[n], p.sent = true, n+1
		p.mu.Unlock()
		if _, err := fmt.Fprintln(p.conn, n); err != nil {
			return err
		}
		time.Sleep(tick)
	}
	return errors.New("out of packets")
}

func (p *player) receive(server string) error {
	for replies := bufio.NewReader(p.conn); ; {
		reply, err := replies.ReadString('\n')
		if err != nil {
			return err
		}
		from, number, _ := strings.Cut(strings.TrimSpace(reply), ":")
		n, err := strconv.Atoi(number)
		if err != nil || from != server {
			return fmt.Errorf("the reply was %q", reply)
		}
		p.mu.Lock()
		delete(p.unanswered, n)
		p.mu.Unlock()
	}
}

func (p *player) fail(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.err = errors.Join(p.err, err)
}

// tally returns how many packets were sent, and which of those below a number have no answer.
func (p *player) tally(below int) (sent int, lost []int, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for n := range p.unanswered {
		if n < below {
			lost = append(lost, n)
		}
	}
	return p.sent, lost, p.err
}

// match is the players of one server.
type match []*player

// play has n players of each transport join a server, until the test ends.
func (s server) play(t *testing.T, n int) (m match) {
	t.Helper()
	endpoints := s.endpoints(t)
	for range n {
		for _, transport := range transports {
			m = append(m, newPlayer(t, transport, endpoints[transport], s.name))
		}
	}
	return m
}

// requireNoLoss checks that every packet so far, and the next few, gets its answer.
func (m match) requireNoLoss(t *testing.T) {
	t.Helper()
	total := 0
	for _, p := range m {
		goal, _, _ := p.tally(0)
		goal += 3
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			sent, lost, err := p.tally(goal)
			require.NoError(t, err)
			require.GreaterOrEqual(t, sent, goal)
			require.Empty(t, lost, "lost %d of %d packets", len(lost), goal)
		}, 20*time.Second, tick, p.name)
		total += goal
	}
	t.Logf("%d players have sent %d packets, and lost none", len(m), total)
}
