package blackbox

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/test/rig"
)

func TestEndedAndPassedThroughNamesShareAPort(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	e, other := newEndingTLS(t), newEndingTLS(t)
	other.key = "tls-cert: " + other.file("other.example.net")
	ended, passed, wildcard, foreign := rig.ListenTCP(t, backend), rig.ListenTCP(t, "127.0.0.1:7001"), rig.ListenTCP(t, "127.0.0.1:7002"), rig.ListenTCP(t, "127.0.0.1:7003")
	relay := rig.ServeFile(t, rig.RoutesFile(
		e.route(7000, "names: [play.example.com], tls-alpn: h2"), byName(7001, "own.games.example.com"),
		e.route(7002, "names: ['*.games.example.com']"), other.route(7003, "names: [other.example.net]")))

	client := e.Client(playHost)
	client.NextProtos = []string{"h2", "http/1.1"}
	player := rig.Dial(t, public).TLS(client)
	player.Exchange(ended.Next(), "any protocol")
	assert.Equal(t, "h2", player.ConnectionState().NegotiatedProtocol)
	rig.Dial(t, public).TLS(e.Client("a.games.example.com")).Exchange(wildcard.Next(), "by a wildcard")
	rig.Dial(t, public).TLS(other.Client("other.example.net")).Exchange(foreign.Next(), "with its own certificate")

	raw, done := rig.Dial(t, public), make(chan error)
	go func() { done <- tls.Client(raw, e.Client("own.games.example.com")).Handshake() }()
	require.NoError(t, tls.Server(passed.Next(), &tls.Config{Certificates: []tls.Certificate{e.Issue("own.games.example.com").TLS()}}).Handshake())
	require.NoError(t, <-done)

	plain := rig.Dial(t, public)
	plain.Send(get(playHost, "/"))
	_, _ = plain.Rest()
	relay.WaitMetric(1, "relay_drops_total", "tls_handshake_failed")
	_, err := rig.Dial(t, public).TryTLS(e.Client("nobody.example.com"))
	require.Error(t, err)
	relay.WaitLog("name=nobody.example.com")
}

func TestPathPicksTheServerAfterTheHandshake(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	e := newEndingTLS(t)
	one, three, grpc := rig.ListenTCP(t, backend), rig.ListenTCP(t, "127.0.0.1:7001"), rig.ListenTCP(t, "127.0.0.1:7002")
	relay := rig.ServeFile(t, rig.RoutesFile(
		e.route(7000, "names: [play.example.com/game1]"), e.route(7001, "names: [/game3]"), e.route(7002, "names: [api.games.example.com], tls-alpn: [h2, http/1.1]")))
	dial := func(host string) *rig.TLS {
		client := e.Client(host)
		client.NextProtos = []string{"h2", "http/1.1"}
		player := rig.Dial(t, public).TLS(client)
		require.Equal(t, "http/1.1", player.ConnectionState().NegotiatedProtocol)
		return player
	}

	const upgrade, switching = "GET /game3/ws HTTP/1.1\r\nHost: x\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n", "HTTP/1.1 101 Switching Protocols\r\n\r\n"
	player := dial(playHost)
	for _, b := range []byte(upgrade[:len(upgrade)-1]) { // a record for each
		player.Send(string(b))
	}
	player.Send("\nan early frame")
	server := three.Next()
	server.Expect(upgrade)
	server.Send(switching + "welcome")
	player.Expect(switching + "welcome")
	server.Expect("an early frame")
	player.Exchange(server, get(playHost, "/game1"))

	player, post := dial(playHost), "POST /game1 HTTP/1.1\r\nHost: x\r\nContent-Length: 100000\r\n\r\n"+randomBytes(100_000)
	player.Send(post + get(playHost, "/game3"))
	server = one.Next()
	server.Expect(post)
	server.Send("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")
	assert.Equal(t, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok", rig.Must(player.Rest())(t))
	require.NoError(t, player.Close())
	expectRest(t, server, "", nil)

	dial("api.games.example.com").Exchange(grpc.Next(), get("api.games.example.com", "/game3"))

	for i, request := range []string{get(playHost, "/game1"), get(playHost, "/game10"), "not HTTP\n"} {
		player = dial("b.games.example.com") // so its Host field must not lead to game1
		player.Send(request)
		_, err := player.Rest()
		require.Error(t, err)
		relay.WaitMetric(i+1, "relay_drops_total", "unknown_name")
	}
	relay.WaitLog("name=b.games.example.com/game10")
}

// corkedConn holds what is written to it, so that many records arrive at once.
type corkedConn struct {
	net.Conn
	held *bytes.Buffer // nil until it is corked
}

func (c *corkedConn) Write(b []byte) (int, error) {
	if c.held == nil {
		return c.Conn.Write(b)
	}
	return c.held.Write(b)
}

func TestRequestInThousandsOfRecordsFindsItsServer(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	e, servers := newEndingTLS(t), rig.ListenTCP(t, backend)
	e.serve("names: [/game]")
	raw := rig.Dial(t, public)
	corked := &corkedConn{Conn: raw}
	player := tls.Client(corked, e.Client(playHost))
	require.NoError(t, player.Handshake())
	corked.held = new(bytes.Buffer)
	request := "GET /game HTTP/1.1\r\nCookie: " + strings.Repeat("x", 2000) + "\r\n\r\n"
	for _, b := range []byte(request) {
		rig.Must(player.Write([]byte{b}))(t)
	}
	raw.Send(corked.held.String())
	servers.Next().Expect(request)
}

func TestPathsKeepTheOrderOfTheirCertificates(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	e, other := newEndingTLS(t), newEndingTLS(t)
	second := other.file(playHost) // whose name sorts first
	e.key = fmt.Sprintf("tls-cert: [%s, %s]", e.file(playHost), second)
	e.serve("names: [/game]")
	e.dial()
}

func TestRouteGainsAndLosesTLSUnderItsPlayers(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	e, servers := newEndingTLS(t), rig.ListenTCP(t, backend)
	const plainRoute = "{protocol: tcp, listen: 20000, to: '" + backend + "'}"
	relay := rig.ServeFile(t, rig.RoutesFile(plainRoute))
	before, beforeServer := servers.Connect(public)

	relay.SetRoutes(e.route(7000, ""))
	during, duringServer := e.dial(), servers.Next()
	relay.SetRoutes(plainRoute)
	after, afterServer := servers.Connect(public)

	before.Exchange(beforeServer, "before")
	during.Exchange(duringServer, "during")
	after.Exchange(afterServer, "after")
	relay.SetRoutes()
	requireWasReset(t, before, during.Raw, after, duringServer)
}
