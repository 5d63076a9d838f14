package blackbox

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"gameserver.relay/relay/test/rig"
)

const crowdPorts = 50

// crowdFlags lead every port to one server, so that each UDP session has an upstream socket of its own to be handed over.
func crowdFlags(more ...string) []string {
	flags := []string{"--max-source-sessions", "0", "--session-rate", "off", "--forward", tcpRoute}
	for i := range crowdPorts {
		flags = append(flags, "--forward", fmt.Sprintf("udp/%d=%s", 20000+i, backend))
	}
	return append(flags, more...)
}

// crowd is players who play until the test ends. The test fails if one loses a datagram or a byte, or gets a new source address.
type crowd struct {
	t      *testing.T
	rounds []atomic.Int64 // of each UDP socket and TCP connection
	turns  chan struct{}  // bounds the datagrams in flight, so that no buffer overflows however slow the machine
	stop   func()
}

func startCrowd(t *testing.T, sessions, connections int) *crowd {
	udp, tcp := rig.ListenUDP(t, backend), rig.ListenTCP(t, backend)
	go func() {
		for b := make([]byte, 100); ; {
			n, source, err := udp.ReadFromUDPAddrPort(b)
			if err != nil {
				return
			}
			_, _ = udp.WriteToUDPAddrPort(binary.BigEndian.AppendUint16(b[:n], source.Port()), source)
		}
	}()
	c := &crowd{t: t, rounds: make([]atomic.Int64, sessions/crowdPorts+connections), turns: make(chan struct{}, 4)}
	var plays []func() error
	for range sessions / crowdPorts {
		plays = append(plays, c.udpPlayer(rig.Player(t)))
	}
	for i := range connections {
		player, server := tcp.Connect(public)
		require.NoError(t, server.SetDeadline(time.Time{}))
		go func() {
			_, _ = io.CopyBuffer(struct{ io.Writer }{server}, struct{ io.Reader }{server}, make([]byte, 4096))
		}()
		plays = append(plays, tcpPlayer(player, i))
	}

	ctx, stop := context.WithCancel(context.Background())
	var playing sync.WaitGroup
	for i, play := range plays {
		playing.Go(func() {
			for ctx.Err() == nil && assert.NoError(t, play()) {
				c.rounds[i].Add(1)
				time.Sleep(time.Duration(len(plays)) * 100 * time.Microsecond) // their pace
			}
		})
	}

	c.stop = func() { stop(); playing.Wait() }
	t.Cleanup(c.stop)
	c.playOn()
	return c
}

// udpPlayer has a session on each port.
func (c *crowd) udpPlayer(socket *rig.UDP) func() error {
	var (
		sources [crowdPorts]uint16
		round   uint64
	)
	return func() error {
		c.turns <- struct{}{}
		defer func() { <-c.turns }()
		round++
		for i := range crowdPorts {
			_, _ = socket.WriteToUDPAddrPort(binary.BigEndian.AppendUint64(nil, round), loopback(20000+i))
		}
		_ = socket.SetReadDeadline(rig.Deadline())
		for range crowdPorts {
			var b [10]byte
			_, from, err := socket.ReadFromUDPAddrPort(b[:])
			if err != nil {
				return fmt.Errorf("a datagram was lost: %w", err)
			}
			source, known := binary.BigEndian.Uint16(b[8:]), &sources[from.Port()-20000]
			if got := binary.BigEndian.Uint64(b[:]); got != round || *known != 0 && *known != source {
				return fmt.Errorf("datagram %d came from source port %d, and not %d from %d", got, source, round, *known)
			}
			*known = source
		}
		return nil
	}
}

// tcpPlayer reads the echo of each chunk after it has sent the next, so it always has bytes in flight.
func tcpPlayer(conn net.Conn, seed int) func() error {
	key := [32]byte{byte(seed), byte(seed >> 8)}
	sent, expected := rand.NewChaCha8(key), rand.NewChaCha8(key)
	got, want, size := make([]byte, 2048), make([]byte, 2048), 0
	return func() error {
		_ = conn.SetDeadline(rig.Deadline())
		_, _ = sent.Read(want)
		if _, err := conn.Write(want); err != nil {
			return err
		}
		if _, err := io.ReadFull(conn, got[:size]); err != nil {
			return err
		}
		if _, _ = expected.Read(want[:size]); !bytes.Equal(got[:size], want[:size]) {
			return fmt.Errorf("the stream of connection %d is damaged", seed)
		}
		size = len(got)
		return nil
	}
}

// playOn waits until each player has played a whole round that began after the call.
func (c *crowd) playOn() {
	c.t.Helper()
	want := make([]int64, len(c.rounds))
	for i := range want {
		want[i] = c.rounds[i].Load() + 2
	}
	for i := range want {
		rig.Eventually(c.t, "every player to play on", func() bool { return c.t.Failed() || c.rounds[i].Load() >= want[i] })
	}
	if c.t.Failed() {
		c.t.FailNow()
	}
}

// finish also requires that no host in the test's network has reset a connection, or found a UDP port closed.
func (c *crowd) finish() {
	c.t.Helper()
	c.playOn()
	c.stop()
	assert.Zero(c.t, kernelCounter(c.t, "Udp:", "NoPorts"), "ICMP port-unreachable errors")
	assert.Zero(c.t, kernelCounter(c.t, "Tcp:", "OutRsts"), "resets")
}

func kernelCounter(t *testing.T, protocol, name string) int {
	var rows [][]string
	for line := range strings.Lines(string(rig.Must(os.ReadFile("/proc/net/snmp"))(t))) {
		if strings.HasPrefix(line, protocol) {
			rows = append(rows, strings.Fields(line))
		}
	}
	return rig.Must(strconv.Atoi(rows[1][slices.Index(rows[0], name)]))(t)
}

func TestTakeOverUnderLoadLosesNothing(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	var limit unix.Rlimit
	if require.NoError(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)); limit.Max < 16384 {
		rig.Lack(t, "a limit of 16,384 descriptors")
	}
	dir := t.TempDir()
	relay := rig.Start(t, serveOn(dir, crowdFlags("--workers", "2")...)...)
	players := startCrowd(t, 8000, 1000)

	w := tapTakeOver(t, dir, crowdFlags()...)
	semaphore := w.until(t, (*piece).isSemaphore)
	w.next.Kill()
	w.finish(semaphore)
	relay.WaitMetric(1, "relay_handover_failures_total")
	players.playOn()

	for _, workers := range []string{"2", "1"} {
		relay = takeOver(t, relay, dir, crowdFlags("--workers", workers)...)
		assert.Contains(t, relay.Log(), "udp=8000 tcp=1000 ended=0")
		t.Log(relay.Log())
		players.playOn()
	}
	players.finish()
	assert.Zero(t, relay.Metric("relay_drops_total"))
}

func TestOldProcessGoesOnWhenTheNewIsKilledAtAnyStep(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	dir := t.TempDir()
	old := rig.Start(t, serveOn(dir, crowdFlags("--workers", "2")...)...)
	players := startCrowd(t, 600, 20)
	steps := 0
	for last := false; !last; steps++ {
		w := tapTakeOver(t, dir, crowdFlags()...)
		held := w.until(t, func(p *piece) bool { return p.number == steps || p.isSemaphore() })
		last = held.isSemaphore()
		w.next.Kill()
		w.finish(held)
		players.playOn()
	}
	assert.Greater(t, steps, 12)
	assert.NotContains(t, old.Log(), "handed over")
	next := takeOver(t, old, dir, crowdFlags()...)
	assert.Contains(t, next.Log(), "udp=600 tcp=20 ended=0")
	players.finish()
}

func TestOldProcessGoesOnWhenTheNewHangsInThePause(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	dir := t.TempDir()
	flags := crowdFlags("--forward", "tcp/20001=127.0.0.1:7001")
	old := rig.Start(t, serveOn(dir, flags...)...)
	players := startCrowd(t, 200, 10)
	player, server := rig.ListenTCP(t, "127.0.0.1:7001").Connect("127.0.0.1:20001")
	player.Exchange(server, "hello")

	w := tapTakeOver(t, dir, flags...)
	semaphore := w.until(t, (*piece).isSemaphore)
	w.next.Paused(func() {
		go w.finish(semaphore)
		old.WaitLog("didn't answer in time, in a pause")
		players.finish()

		// The hung process has copies of the sockets, and a reset passes through all the same.
		require.NoError(t, server.SetLinger(0))
		require.NoError(t, server.Close())
		expectRest(t, player, "", syscall.ECONNRESET)
	})
	assert.Error(t, w.next.Wait())
	assert.Contains(t, w.next.Log(), "the running relay has gone on")
	assert.Equal(t, 1, old.Metric("relay_handover_failures_total"))
}

func TestNewProcessesTakeTurns(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	dir := t.TempDir()
	all := []*rig.Relay{rig.Start(t, serveOn(dir, crowdFlags()...)...)}
	players := startCrowd(t, 200, 10)
	for range 3 {
		all = append(all, rig.Launch(t, "127.0.0.1:0", serveOn(dir, crowdFlags()...)...))
	}
	for _, next := range all[1:] {
		next.WaitLog("udp=200 tcp=10 ended=0")
		next.WaitLog("relay started")
	}
	players.finish()
	var replaced []*rig.Relay
	rig.Eventually(t, "all but one to have handed over", func() bool {
		replaced = slices.DeleteFunc(slices.Clone(all), func(r *rig.Relay) bool { return !strings.Contains(r.Log(), "handed over") })
		return len(replaced) == len(all)-1
	})
	for _, relay := range replaced {
		assert.NoError(t, relay.Wait())
	}
}

func TestSignalsInATakeOver(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	dir := t.TempDir()
	old := rig.Start(t, serveOn(dir, crowdFlags()...)...)
	players := startCrowd(t, 200, 10)

	w := tapTakeOver(t, dir, crowdFlags()...)
	held := w.until(t, inPause)
	w.next.Signal(syscall.SIGTERM)
	assert.NoError(t, w.next.Wait(), "the new process gives up")
	w.finish(held)
	players.playOn()

	w = tapTakeOver(t, dir, crowdFlags()...)
	held = w.until(t, func(p *piece) bool { return p.fds != nil })
	old.Signal(syscall.SIGTERM)
	old.WaitLog("the drain timeout has passed")
	w.finish(held)
	assert.NoError(t, old.Wait(), "the old process finishes the hand-over")
	w.next.WaitLog("udp=200 tcp=10 ended=0")
	players.finish()
}

func TestTakeOverFromADrainingProcess(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	dir := t.TempDir()
	old := rig.Start(t, serveOn(dir, crowdFlags("--drain-timeout", "1h", "--pod-uid", "old")...)...)
	players := startCrowd(t, 100, 5)
	old.Signal(syscall.SIGTERM)
	old.WaitLog("draining")
	assert.Zero(t, takeOver(t, old, dir, crowdFlags()...).Metric("relay_draining"))
	players.finish()
}
