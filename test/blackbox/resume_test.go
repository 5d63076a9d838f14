package blackbox

import (
	"bytes"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"gameserver.relay/relay/test/envoy"
	"gameserver.relay/relay/test/rig"
)

func stateFile(dir string) string { return filepath.Join(dir, "state.jsonl") }

// waitSaved waits until all that has happened so far is in the file, which is
// so by the time that its header has changed twice.
func waitSaved(t *testing.T, dir string) {
	t.Helper()
	seen := map[string]bool{}
	rig.Eventually(t, "the state to be saved", func() bool {
		if data, err := os.ReadFile(stateFile(dir)); err == nil {
			seen[string(data[:256])] = true
		}
		return len(seen) >= 3
	})
}

func TestRestartKeepsSourceAddresses(t *testing.T) {
	onBothPaths(t, func(t *testing.T, w *world) {
		dir := t.TempDir()
		start := func(workers string) {
			w.relay = rig.Start(t, w.flags([]string{"serve", "--state-dir", dir, "--workers", workers, "--forward", gameRoute6 + "," + gameRoute})...)
			w.relay.WaitReady()
		}
		type seat struct {
			family
			source netip.AddrPort
		}
		var seats []seat
		start("3")
		families := w.families()
		for i := range 40 {
			f := families[i%2]
			if f.player = w.player(); i%2 == 1 {
				f.player = w.player6()
			}
			seats = append(seats, seat{f, f.player.RoundTrip(f.door, f.server, "hello")})
		}
		for _, workers := range []string{"3", "2", "4"} {
			waitSaved(t, dir)
			w.relay.Kill()
			start(workers)
			assert.Equal(t, len(seats), w.relay.Metric("relay_sessions_resumed_total"))
			for _, s := range seats {
				s.server.Send(s.source, "the server speaks first")
				assert.Equal(t, s.door, s.player.Expect("the server speaks first"))
			}
			for _, s := range seats[:4] {
				assert.Equal(t, s.source, w.join(s.player, s.door, s.server))
			}
			for _, s := range seats {
				assert.Equal(t, s.source, s.player.RoundTrip(s.door, s.server, "plays on"))
			}
		}
	})
}

func TestRestartKeepsEachPortOnItsWorker(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	const ports = 30
	dir, player := t.TempDir(), rig.Player(t)
	route := func(i int) string { return fmt.Sprintf("udp/%d=127.0.0.1:%d", 20000+i, 7000+i) }
	relay := rig.ServeFile(t, rig.RoutesFile(), "--state-dir", dir, "--workers", "2")
	var (
		routes  []string
		servers [ports]*rig.UDP
		sources [ports]netip.AddrPort
	)
	for i := ports - 1; i >= 0; i-- { // in an order that a restart doesn't repeat
		routes, servers[i] = append(routes, route(i)), rig.ListenUDP(t, loopback(7000+i).String())
		relay.SetRoutes(routes...)
		sources[i] = player.RoundTrip(loopback(20000+i), servers[i], "hello")
	}
	relay.Stop() // which saves as a crash does

	routes[0] = fmt.Sprintf("udp/%d=%s", 20000+ports-1, backend)
	next := rig.ServeFile(t, rig.RoutesFile(routes...), "--state-dir", dir, "--workers", "2")
	assert.Equal(t, ports-1, next.Metric("relay_sessions_resumed_total"))
	for i := range ports - 1 {
		assert.Equal(t, sources[i], player.RoundTrip(loopback(20000+i), servers[i], "plays on"))
	}
	player.RoundTrip(loopback(20000+ports-1), servers[0], "a port with a new server starts afresh")
}

func TestRestartWhileTheControlPlaneIsDown(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	dir, udp, player := t.TempDir(), rig.ListenUDP(t, backend), rig.Player(t)
	start := func(args ...string) *rig.Relay {
		return rig.Start(t, append([]string{"serve", "--xds", controlPlaneAddr, "--xds-node", "edge", "--state-dir", dir}, args...)...)
	}
	cluster, kept := envoy.StaticCluster("game", "127.0.0.1", 7000), envoy.UDPListener("game", 20000, "cluster: game")
	plane := startControlPlane(t)
	plane.set(cluster, kept, envoy.UDPListener("passing", 20001, "cluster: game"))
	relay := start().WaitReady()
	source := player.RoundTrip(endpoint, udp, "hello")
	waitSaved(t, dir)
	plane.Stop()
	relay.Kill()

	relay = start().WaitReady()
	assert.Equal(t, source, player.RoundTrip(endpoint, udp, "with no control plane"))
	assert.Len(t, relay.Routes(), 2)
	plane = startControlPlane(t)
	plane.set(cluster, kept)
	relay.WaitMetric(1, "relay_routes", "open")
	assert.Equal(t, source, player.RoundTrip(endpoint, udp, "once it is back"))

	// Routes go on ageing while they are cut off, through any number of restarts.
	plane.Stop()
	relay.WaitMetric(0, "relay_xds_connected")
	relay.Kill()
	relay = start().WaitReady()
	waitSaved(t, dir)
	time.Sleep(time.Second)
	relay.Kill()
	relay = start("--state-max-age", "1s")
	relay.WaitLog("saved routes are stale")
	status, _ := relay.Get("/readyz")
	assert.Equal(t, http.StatusServiceUnavailable, status)
	relay.WaitMetric(1, "relay_state_saving")
	relay.Kill()
	startControlPlane(t).set(cluster, kept)
	start().WaitReady()
	assert.Equal(t, source, player.RoundTrip(endpoint, udp, "the session has waited for its route"))
}

func TestBadStateIsReportedAndIgnored(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	dir, udp, player := t.TempDir(), rig.ListenUDP(t, backend), rig.Player(t)
	relay := rig.Serve(t, "--forward", udpRoute, "--state-dir", dir)
	player.RoundTrip(endpoint, udp, "hello")
	second := rig.Serve(t, "--forward", "udp/20001="+backend, "--state-dir", dir)
	second.WaitLog("another relay may be using it")
	second.Stop()
	relay.Stop()
	good := rig.Must(os.ReadFile(stateFile(dir)))(t)

	foreign := rig.Start(t, "serve", "--xds", controlPlaneAddr, "--state-dir", dir)
	foreign.WaitLog("gets its routes elsewhere")
	foreign.Stop()
	time.Sleep(time.Second)
	for reason, content := range map[string][]byte{
		"cut short":       good[:len(good)-1],
		"it is damaged":   bytes.Replace(good, []byte(":7000"), []byte(":7001"), 1),
		"not a relay's":   []byte(noise(1000)),
		"of version 2":    bytes.Replace(good, []byte(`"version":1`), []byte(`"version":2`), 1),
		"sessions are st": good,
	} {
		rig.WriteFile(t, stateFile(dir), string(content))
		relay = rig.Serve(t, "--forward", udpRoute, "--state-dir", dir, "--idle-timeout", "1s")
		assert.Contains(t, relay.Log(), reason)
		assert.Zero(t, relay.Metric("relay_sessions_resumed_total"))
		relay.WaitMetric(1, "relay_state_saving")
		relay.Stop()
	}

	relay = rig.Serve(t, "--forward", udpRoute, "--state-dir", stateFile(dir))
	relay.WaitLog("not a directory")
	player.RoundTrip(endpoint, udp, "with no folder at all")
}

func TestFullDisk(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	dir, udp := t.TempDir(), rig.ListenUDP(t, backend)
	require.NoError(t, unix.Mount("tmpfs", dir, "tmpfs", 0, "size=256k"))
	t.Cleanup(func() { assert.NoError(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	relay := rig.Serve(t, "--forward", udpRoute, "--state-dir", dir)
	relay.WaitMetric(1, "relay_state_saving")
	ballast := filepath.Join(dir, "ballast")
	require.ErrorIs(t, os.WriteFile(ballast, make([]byte, 1<<20), 0o600), unix.ENOSPC)

	for range 100 {
		rig.Player(t).RoundTrip(endpoint, udp, "hello")
	}
	relay.WaitLog("no space left on device")
	assert.Zero(t, relay.Metric("relay_state_saving"))
	assert.NoFileExists(t, stateFile(dir), "a file that is behind")

	require.NoError(t, os.Remove(ballast))
	relay.WaitMetric(1, "relay_state_saving")
	relay.Kill()
	assert.Less(t, strings.Count(relay.Log(), "can't save"), 3)
	assert.Equal(t, 100, rig.Serve(t, "--forward", udpRoute, "--state-dir", dir).Metric("relay_sessions_resumed_total"))
}
