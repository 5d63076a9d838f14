//go:build e2e

package e2e

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/test/rig"
)

// requireTransparency checks that datagrams and streams behave as they would with no relay.
func (s server) requireTransparency(t *testing.T) {
	for _, f := range families {
		s.join(t, "udp", f).conn.Close() // this waits for kube-proxy
		open := func(t *testing.T, network, port string) net.Conn {
			conn := rig.Must(dialFrom(f.newSource(t), network, s.endpoint(t, port, f).String()))(t)
			t.Cleanup(func() { _ = conn.Close() })
			return conn
		}
		t.Run(string(f)+" order", func(t *testing.T) { requireOrder(t, open(t, "udp", "udp-echo")) })
		t.Run(string(f)+" sizes", func(t *testing.T) { s.requireEverySize(t, open(t, "udp", "udp-echo")) })
		t.Run(string(f)+" half-close", func(t *testing.T) { requireHalfClose(t, open(t, "tcp", "tcp-echo").(*net.TCPConn)) })
		t.Run(string(f)+" refusal", func(t *testing.T) { s.requireRefusal(t, f) })
	}
}

// requireOrder sends from a session's first datagram until well after it has become direct.
func requireOrder(t *testing.T, conn net.Conn) {
	const bursts, burstSize = 200, 5
	ticks := time.Tick(tick / 2)
	for first := 0; first < bursts*burstSize; first += burstSize {
		for n := first; n < first+burstSize; n++ {
			rig.Must(conn.Write([]byte(strconv.Itoa(n))))(t)
		}
		for n := first; n < first+burstSize; n++ {
			require.Equal(t, strconv.Itoa(n), string(receive(t, conn)))
		}
		<-ticks
	}
}

// requireEverySize tries the sizes around which a 1,500-byte link fragments, and the extremes.
// It waits for the session to be direct, since until then a header takes room from the largest.
func (s server) requireEverySize(t *testing.T, conn net.Conn) {
	eventually(t, "the session to be direct", func(t *assert.CollectT) {
		_, err := conn.Write([]byte("hello"))
		require.NoError(t, err)
		receive(t, conn)
		require.True(t, s.sessions(t)[conn.LocalAddr().String()].Direct)
	})
	sizes := []int{0, 1, 2951, 2952, 2953, 9000, 32768, 65506, 65507, 1}
	for size := 1400; size <= 1500; size++ {
		sizes = append(sizes, size)
	}
	for _, size := range sizes {
		sent := randomBytes(size)
		rig.Must(conn.Write(sent))(t)
		got := receive(t, conn, "a datagram of %d bytes", size)
		require.True(t, bytes.Equal(sent, got), "a datagram of %d bytes came back changed, with %d", size, len(got))
	}
}

// requireHalfClose has the server speak first, echo megabytes, and speak again after the player has finished.
func requireHalfClose(t *testing.T, conn *net.TCPConn) {
	require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	greeting := make([]byte, len("hello\n"))
	rig.Must(io.ReadFull(conn, greeting))(t)
	require.Equal(t, "hello\n", string(greeting))

	sent, written := randomBytes(8<<20), make(chan error, 1)
	go func() {
		_, err := conn.Write(sent)
		written <- errors.Join(err, conn.CloseWrite())
	}()
	got := rig.Must(io.ReadAll(conn))(t)
	require.NoError(t, <-written)
	require.True(t, bytes.Equal(append(sent, "goodbye\n"...), got), "%d bytes came back as %d others", len(sent), len(got))
}

// requireRefusal connects to a port on which the game doesn't listen. An edge that splices has accepted by then, and closes.
func (s server) requireRefusal(t *testing.T, f family) {
	conn, err := dialFrom(f.newSource(t), "tcp", s.endpoint(t, "closed", f).String())
	if err == nil {
		defer conn.Close()
		require.NoError(t, conn.SetDeadline(time.Now().Add(2*time.Second)))
		_, err = conn.Read(make([]byte, 1))
	}
	require.True(t, errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.ECONNREFUSED), "got %v", err)
}

func receive(t require.TestingT, conn net.Conn, what ...any) []byte {
	buffer := make([]byte, 1<<16)
	require.NoError(t, conn.SetReadDeadline(time.Now().Add(5*time.Second)))
	n, err := conn.Read(buffer)
	require.NoError(t, err, what...)
	return buffer[:n]
}

func randomBytes(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.Read(b)
	return b
}
