package health

import (
	"bytes"
	"log/slog"
	"net"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/wire/proxyproto"
)

// newChecker also returns the number of source ports that it has picked.
func newChecker(t *testing.T) (*Checker, *atomic.Int64) {
	picked := new(atomic.Int64)
	c := New(Options{
		Parallel: 1, CountDescriptors: func(int) {}, Log: slog.New(slog.DiscardHandler),
		SourcePort: func(_ netip.AddrPort, _ bool, last uint16) uint16 {
			if last != 0 {
				return last
			}
			picked.Add(1)
			conn, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
			if !assert.NoError(t, err) {
				return 0
			}
			defer conn.Close() //nolint:errcheck // it only finds a free port
			return conn.LocalAddr().(*net.UDPAddr).AddrPort().Port()
		},
	})
	t.Cleanup(c.Close)
	return c, picked
}

// checked returns a route to a backend that echoes the datagrams for which answers is true.
func checked(t *testing.T, options string, answers func(datagram []byte) bool) *route.Route {
	conn, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	go func() {
		for buffer := make([]byte, maxReply); ; {
			n, from, err := conn.ReadFromUDPAddrPort(buffer)
			if err != nil {
				return
			}
			if answers(buffer[:n]) {
				_, _ = conn.WriteToUDPAddrPort(buffer[:n], from)
			}
		}
	}()
	policy, err := route.ParsePolicy("health-check=udp health-send=ping " + options)
	require.NoError(t, err)
	return &route.Route{Policy: policy, Backends: []netip.AddrPort{conn.LocalAddr().(*net.UDPAddr).AddrPort()}}
}

func waitAlive(t *testing.T, w *Watch) {
	t.Helper()
	require.Eventually(t, func() bool { return w.Status()[0].State == Alive }, 8*time.Second, 5*time.Millisecond)
}

func TestCheckKeepsThePortThatItsBackendRemembers(t *testing.T) {
	var remembers atomic.Bool // like Geyser, it wants a header first, and takes a second one for payload
	c, picked := newChecker(t)
	c.Watch(checked(t, "proxy-protocol=v2 health-interval=100ms", func(datagram []byte) bool {
		if remembers.Load() {
			return bytes.Equal(datagram, []byte("ping"))
		}
		_, _, err := proxyproto.Parse(datagram)
		remembers.Store(err == nil)
		return err == nil
	}))
	for _, passes := range []uint64{3, 6} {
		require.Eventually(t, func() bool { return c.Stats().Checks[Passed] >= passes }, 8*time.Second, 5*time.Millisecond)
		remembers.Store(false) // it restarts
	}
	assert.Zero(t, c.Stats().Checks[Failed])
	assert.EqualValues(t, 1, picked.Load())
}

func TestChecksThatHangLeaveTheFastQueue(t *testing.T) {
	c, _ := newChecker(t)
	for range 3 { // the first takes the slow queue's slot, and the others must wait for that
		c.Watch(checked(t, "health-timeout=10s health-fall=1", func([]byte) bool { return false }))
	}
	waitAlive(t, c.Watch(checked(t, "", func([]byte) bool { return true })))
	assert.Zero(t, c.Stats().Checks[Failed], "an abandoned check isn't a failure")
}

func TestLostFirstCheckIsRetriedBeforeTheInterval(t *testing.T) {
	c, _ := newChecker(t)
	seen := 0
	waitAlive(t, c.Watch(checked(t, "health-interval=1h health-timeout=500ms", func([]byte) bool { seen++; return seen > 1 })))
}

func TestEditsBringNoMoreChecks(t *testing.T) {
	var checks atomic.Int64
	c, _ := newChecker(t)
	r, start := checked(t, "", func([]byte) bool { checks.Add(1); return true }), time.Now()
	for rise := range route.Threshold(20) {
		r.Policy.Health.Rise = 1 + rise
		w := c.Watch(r)
		time.Sleep(5 * time.Millisecond)
		c.Release(w)
	}
	waitAlive(t, c.Watch(r))
	assert.LessOrEqual(t, checks.Load(), 1+int64(time.Since(start)/route.MinTenantInterval))
}
