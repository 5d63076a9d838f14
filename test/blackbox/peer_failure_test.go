package blackbox

import (
	"fmt"
	"net"
	"net/netip"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/test/rig"
)

// playUntil has a player send until the server sees it at a source that is wanted, and returns that. The server answers nothing.
func playUntil(t *testing.T, player *rig.UDP, to netip.AddrPort, server *rig.UDP, wanted func(netip.AddrPort) bool) (source netip.AddrPort) {
	t.Helper()
	source = player.SendUntil(to, server, "the server to hear the player", wanted)
	server.Drain() // of what took another path
	return source
}

func TestStalledOwnerHarmsOnlyItsOwnSessionsAndGetsThemBack(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	server, moved, resident := rig.ListenUDP(t, backend), rig.Player(t), rig.Player(t)
	edges := startMesh(t, 3, plainMeshRoute)
	a, b, c := edges[0], edges[1], edges[2]
	source, residents := moved.RoundTrip(a.public(), server, "hello"), resident.RoundTrip(c.public(), server, "hello")
	b.waitKnows(2)
	moved.RoundTrip(b.public(), server, "moved")
	a.Paused(func() {
		rig.Player(t).RoundTrip(b.public(), server, "a new player waits for nobody")
		assert.Equal(t, residents, resident.RoundTrip(b.public(), server, "nor does another owner's"))
		afresh := playUntil(t, moved, b.public(), server, func(netip.AddrPort) bool { return true })
		assert.NotEqual(t, source, afresh)
		assert.Zero(t, b.Metric("relay_peer_up", peerAddr(1)))
	})
	b.waitPeer(1, api.PeerUp)
	server.Drain()
	playUntil(t, moved, b.public(), server, func(s netip.AddrPort) bool { return s == source })
}

func TestFlowReturnsToItsSessionAfterAnOutageOfUDPAlone(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	server, player := rig.ListenUDP(t, backend), rig.Player(t)
	edges := startMesh(t, 2, plainMeshRoute)
	a, b := edges[0], edges[1]
	source := player.RoundTrip(a.public(), server, "hello")
	b.waitKnows(1)
	unblock := block(t, fmt.Sprint("udp dport ", peerPort))
	b.waitPeer(1, api.PeerDown)
	assert.NotEqual(t, source, player.RoundTrip(b.public(), server, "opened afresh"))
	a.waitKnows(1)
	unblock()
	playUntil(t, player, b.public(), server, func(s netip.AddrPort) bool { return s == source })
}

func TestDrainingEdgeServesARouteThatItsPeerKnowsByAnotherName(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	server, player := rig.ListenUDP(t, backend), rig.Player(t)
	named := func(name string) []string {
		return []string{fmt.Sprintf("{name: %s, protocol: udp, listen: 'IP4:20000', to: '%s', tokens: %s}", name, backend, encoded("one"))}
	}
	a := startPeer(t, 1, named("before"), "--drain-timeout", "1h", "--drain-delay", "1h")
	defer a.Kill()
	startPeer(t, 2, named("after"))
	a.waitPeer(2, api.PeerUp)
	a.Signal(syscall.SIGTERM)
	a.WaitLog("draining")
	player.RoundTrip(a.public(), server, "hello, one")
}

func TestSessionOpenedOnTwoEdgesGoesToTheOlder(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	server, player := rig.ListenUDP(t, backend), rig.Player(t)
	unblock := block(t, fmt.Sprint("tcp dport ", peerPort, " reject with tcp reset; add rule inet blocked in tcp dport ", peerPort))
	a, b := startPeer(t, 1, plainMeshRoute), startPeer(t, 2, plainMeshRoute)
	older := player.RoundTrip(a.public(), server, "hello")
	rig.Elapse(t, rig.Quiet, "one session to be the older")
	assert.NotEqual(t, older, player.RoundTrip(b.public(), server, "hello"))
	unblock()
	b.WaitMetric(0, "relay_sessions", "udp")
	assert.Equal(t, older, player.RoundTrip(b.public(), server, "plays on"))
	assert.Equal(t, 1, a.Metric("relay_sessions", "udp"))
}

func TestOwnerThatRestartsKeepsItsMovedSessions(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	server, player, dir := rig.ListenUDP(t, backend), rig.Player(t), t.TempDir()
	a := startPeer(t, 1, plainMeshRoute, "--state-dir", dir)
	source := player.RoundTrip(a.public(), server, "hello")
	b := startPeer(t, 2, plainMeshRoute)
	assert.Equal(t, source, player.RoundTrip(b.public(), server, "moved"))
	a.Stop()
	startPeer(t, 1, plainMeshRoute, "--state-dir", dir)
	playUntil(t, player, b.public(), server, func(s netip.AddrPort) bool { return s == source })
	assert.Equal(t, source, player.RoundTrip(b.public(), server, "plays on"))
}

func TestStatusSaysWhyAPeerIsDown(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	server, player := rig.ListenUDP(t, backend), rig.Player(t)
	const otherKey = "another key, which is long enough too"
	block(t, fmt.Sprint("ip daddr ", meshIP(4), " udp dport ", peerPort))
	startPeer(t, 2, plainMeshRoute, "--peer-key-file", rig.TempFile(t, otherKey))
	startPeer(t, 3, plainMeshRoute, "--peer-key-file", rig.TempFile(t, rig.Key+"\n"+otherKey))
	blocked := startPeer(t, 4, plainMeshRoute)
	player.RoundTrip(blocked.public(), server, "hello")
	rig.ListenTCP(t, peerAddr(5)) // and it says nothing
	args := []string{"--peer-key-file", rig.TempFile(t, "a third key, which it alone accepts\n"+rig.Key)}
	for n := 2; n <= 6; n++ {
		args = append(args, "--peers", peerAddr(n))
	}
	a, b := startPeer(t, 7, plainMeshRoute, args...), startPeer(t, 8, plainMeshRoute, "--peers", peerAddr(4))
	for n, cause := range map[int]string{2: api.CauseKey, 3: api.CauseKey, 5: api.CauseUnreachable, 6: api.CauseRefused} {
		assert.Equal(t, []string{api.PeerDown, cause}, []string{a.peer(n).State, a.peer(n).Cause}, n)
	}
	rig.Eventually(t, "pings to go unanswered", func() bool { return b.peer(4).Cause == api.CauseNoUDP })
	player.RoundTrip(b.public(), server, "opened afresh, since the owner can't be reached")
}

func TestKeyRotatesUnderAMovedSession(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	const next = "the next key, which is long enough too"
	server, player, keys := rig.ListenUDP(t, backend), rig.Player(t), rig.TempFile(t, "\ufeff"+rig.Key+"\r\n")
	edges := startMesh(t, 2, plainMeshRoute, "--peer-key-file", keys, "--resolve-interval", "100ms")
	leftBehind := startPeer(t, 3, plainMeshRoute)
	leftBehind.waitPeer(1, api.PeerUp)
	source := player.RoundTrip(edges[0].public(), server, "hello")
	edges[1].waitKnows(1)
	rig.WriteFile(t, keys, next)
	lost := 0
	rig.Eventually(t, "the old key to be refused", func() bool {
		player.Send(edges[1].public(), "plays on")
		_, from, arrived := server.Receive(2 * time.Second)
		if arrived {
			require.Equal(t, source, from)
			server.Send(from, "plays on")
			_, _, arrived = player.Receive(2 * time.Second)
		}
		if !arrived {
			lost++
			require.Equal(t, 1, lost, "only a datagram that is between the edges as their link gets new keys may be lost")
		}
		return leftBehind.peer(1).Cause == api.CauseKey && leftBehind.peer(1).Sessions == 1 && leftBehind.peer(1).DownSeconds > 4
	})
	edges[1].waitPeer(1, api.PeerUp)
}

func TestPeerPortAnswersNothingForgedOrReplayed(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	server, player, stranger := rig.ListenUDP(t, backend), rig.Player(t), rig.Player(t)
	edges := startMesh(t, 2, plainMeshRoute)
	a, b := edges[0], edges[1]
	player.RoundTrip(a.public(), server, "hello")
	b.waitKnows(1)

	capture := rig.Must(net.ListenPacket("ip4:udp", meshIP(1)))(t)
	defer func() { _ = capture.Close() }()
	payload := "a secret move" + randomBytes(500)
	player.RoundTrip(b.public(), server, payload)
	var tunnelled string
	for buffer := make([]byte, 2000); len(tunnelled) <= len(payload); {
		n, _, err := capture.ReadFrom(buffer)
		require.NoError(t, err)
		tunnelled = string(buffer[8:n])
	}
	assert.NotContains(t, tunnelled, "secret")

	bad := []string{"", "junk", randomBytes(100), tunnelled, tunnelled[:len(tunnelled)-1]}
	for i := range 60 {
		bad = append(bad, tunnelled[:i]+string([]byte{tunnelled[i] ^ 0x40})+tunnelled[i+1:])
	}
	for _, datagram := range bad {
		stranger.Send(rig.Addr(peerAddr(1)), datagram)
	}
	stranger.Send(rig.Addr(peerAddr(2)), tunnelled)
	a.WaitMetric(len(bad), "relay_drops_total", "udp", "bad_peer_datagram")
	b.WaitMetric(1, "relay_drops_total", "udp", "bad_peer_datagram")
	stranger.ExpectNothing()
	server.ExpectNothing()

	for range 100 { // more than may be in their handshakes
		idle := rig.Must(net.Dial("tcp", peerAddr(1)))(t)
		defer idle.Close()
	}
	assert.Equal(t, 1, startPeer(t, 3, plainMeshRoute).Metric("relay_peer_sessions"))
}

func TestFloodDoesNotSpreadToPeers(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	server := rig.ListenUDP(t, backend)
	edges := startMesh(t, 2, plainMeshRoute, "--workers", "1", "--drain-timeout", "1h", "--drain-delay", "1h", "--session-rate", "off", "--unanswered-timeout", "1m")
	a, b := edges[0], edges[1]
	defer a.Kill()
	defer b.Kill()
	flood := func(network, sources int) {
		for i := range sources {
			forged := rig.ListenUDP(t, fmt.Sprintf("127.%d.%d.%d:5000", network, i/250, 1+i%250))
			forged.Send(a.public(), "junk")
			server.Expect("junk")
			require.NoError(t, forged.Close())
		}
	}
	flood(8, 200)
	rig.Consistently(t, rig.Quiet, "the peer has heard nothing", func() bool { return b.Metric("relay_peer_sessions") == 0 })

	a.Signal(syscall.SIGTERM)
	a.WaitLog("draining")
	flood(9, 3000)
	assert.Positive(t, b.Metric("relay_sessions_opened_total"))
	assert.LessOrEqual(t, b.Metric("relay_sessions_opened_total"), 1024)
}
