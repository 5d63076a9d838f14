package blackbox

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/test/rig"
	"gameserver.relay/relay/test/testca"
)

func TestMostSpecificNameGetsEachRequest(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	webServers(t, "a.example.com", "'*.example.com'", "'*.eu.example.com'", "'*'", "'*.example.com/lobby'", "/game")
	var player *rig.TCP
	var responses *bufio.Reader
	for _, c := range []struct {
		host, path string
		server     int
		keptAlive  bool
	}{
		{"a.example.com", "/lobby", 0, true},
		{"B.Example.com:20000", "/", 1, true},
		{"deep.a.example.com", "/game", 1, true},
		{"eu.example.com", "/", 1, true},
		{"b.eu.example.com", "/lobby", 2, true},
		{"example.com", "/", 3, true},
		{"notexample.com", "/", 3, true},
		{"b.example.com.", "/", 1, true},
		{"192.0.2.1", "/lobby", 3, true},
		{"b.example.com", "/lobby/1", 4, false},
		{"example.net", "/", 3, true},
		{"example.net", "/game", 5, false},
	} {
		if player == nil {
			player = rig.Dial(t, public)
			require.NoError(t, player.SetReadDeadline(rig.Deadline()))
			responses = bufio.NewReader(player)
		}
		player.Send(get(c.host, c.path))
		response, err := http.ReadResponse(responses, nil)
		require.NoError(t, err, c)
		assert.Equal(t, fmt.Sprint(c.server, ":"), string(rig.Must(io.ReadAll(response.Body))(t)), c)
		require.NoError(t, response.Body.Close())
		require.Equal(t, c.keptAlive, !response.Close, c)
		if response.Close {
			player = nil
		}
	}
}

func TestWildcardAndDefaultPassOtherProtocolsThrough(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	exact, wildcard, fallback := rig.ListenTCP(t, backend), rig.ListenTCP(t, "127.0.0.1:7001"), rig.ListenTCP(t, "127.0.0.1:7002")
	named := []string{byName(7000, "b.example.com"), byName(7001, "'*.example.com'")}
	relay := rig.ServeFile(t, rig.RoutesFile(append(named, byName(7002, "'*'"))...))
	ca := testca.New()
	// A client sends no SNI for an IP address.
	for host, server := range map[string]*rig.TCPServer{"b.example.com": exact, "c.d.example.com": wildcard, "example.com": fallback, "127.0.0.1": fallback} {
		client, done := tls.Client(rig.Dial(t, public), ca.Client(host)), make(chan error, 1)
		go func() { done <- client.HandshakeContext(t.Context()) }()
		config := &tls.Config{Certificates: []tls.Certificate{ca.Issue(host).TLS()}}
		require.NoError(t, tls.Server(server.Next(), config).HandshakeContext(t.Context()), host)
		require.NoError(t, <-done, host)
	}
	const ssh = "SSH-2.0-OpenSSH\r\n"
	for firstBytes, server := range map[string]*rig.TCPServer{minecraft: wildcard, ssh: fallback, "\xff\xff\xff\xffgetinfo": fallback} {
		player := rig.Dial(t, public)
		player.Send(firstBytes)
		game := server.Next()
		game.Expect(firstBytes)
		game.Exchange(player, "both ways")
	}

	relay.SetRoutes(named...)
	rig.Dial(t, public).Send(ssh)
	relay.WaitMetric(1, "relay_drops_total", "bad_header")
	require.Error(t, tls.Client(rig.Dial(t, public), ca.Client("127.0.0.1")).HandshakeContext(t.Context()))
	relay.WaitMetric(1, "relay_drops_total", "unknown_name")
}

func TestUnknownNamesAreLoggedAtALimitedRate(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	const clients, burst, interval = 100, 10, 5 * time.Second
	relay, start := rig.ServeFile(t, rig.RoutesFile(byName(7000, "'*.example.com'"))), time.Now()
	for i := range clients {
		player := rig.Dial(t, public)
		player.Send(get(fmt.Sprintf("host%d.example.net", i), "/path?token=private"))
		_, _ = player.Rest()
	}
	relay.WaitMetric(clients, "relay_drops_total", "unknown_name")
	relay.Stop()
	log := relay.Log()
	assert.Contains(t, log, "name=host0.example.net/path port=tcp/20000 player=127.0.0.1:")
	assert.NotContains(t, log, "private")
	lines := strings.Count(log, "no route has the name")
	assert.GreaterOrEqual(t, lines, burst)
	assert.LessOrEqual(t, lines, burst+int(time.Since(start)/interval))
}
