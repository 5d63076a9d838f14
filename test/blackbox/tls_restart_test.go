package blackbox

import (
	"crypto/tls"
	"errors"
	"fmt"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/test/rig"
)

func TestSessionsResume(t *testing.T) {
	inEachTLSVersion(t, func(t *testing.T, e *endingTLS, client *tls.Config) {
		servers, stranger := rig.ListenTCP(t, backend), "tls-cert: "+e.file(playHost)
		e.serve("")
		for port, key := range map[int]string{20001: e.key, 20002: stranger} {
			rig.ServeFile(t, rig.RoutesFile(fmt.Sprintf("{protocol: tcp, listen: %d, to: '%s', %s}", port, backend, key)))
		}
		client.ClientSessionCache = tls.NewLRUClientSessionCache(1)
		resumes := func(port int) bool {
			player := rig.Dial(t, loopback(port).String()).TLS(client)
			player.Exchange(servers.Next(), "and so the ticket is read")
			return player.ConnectionState().DidResume
		}
		assert.False(t, resumes(20000))
		assert.True(t, resumes(20000))
		assert.Equal(t, client.MaxVersion == tls.VersionTLS13, resumes(20001), "on another edge")
		assert.False(t, resumes(20002), "on an edge that has another key")
	})
}

func TestOldProcessServesItsTLSConnectionsAfterATakeOver(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	e, servers, plainServers, log := newEndingTLS(t), rig.ListenTCP(t, backend), rig.ListenTCP(t, "127.0.0.1:7001"), sessionLogPath(t)
	args := serveOn(t.TempDir(), append(withRoutes(t, e.route(7000, ""), "{protocol: tcp, listen: 20001, to: '127.0.0.1:7001'}"), "--session-log", log)...)
	old := rig.Start(t, append(args, "--drain-timeout", "1h")...).WaitReady()
	player, server := e.dial(), servers.Next()
	player.Exchange(server, "12345")
	inHandshake := rig.Dial(t, public)
	old.WaitMetric(1, "relay_tls_handshakes_in_progress")
	plain, plainServer := plainServers.Connect("127.0.0.1:20001")

	next := rig.Start(t, args...)
	old.WaitLog("serving the TLS connections until they end")
	old.Signal(syscall.SIGTERM) // as when its Pod is deleted
	player.Exchange(server, "12345")
	late, lateServer := inHandshake.TLS(e.Client(playHost)), servers.Next()
	late.Exchange(lateServer, "12345")
	e.dial().Exchange(servers.Next(), "the new process takes the new ones")

	plain.Exchange(plainServer, "this one has been handed over")
	next.Kill()
	_, _ = plain.Rest() // it ends, so the old process holds no copy of its socket
	assert.True(t, rig.Refused(t, public), "nor of the port's")
	rig.Start(t, args...).WaitReady()
	player.Exchange(server, "12345")

	require.NoError(t, errors.Join(player.Close(), server.Close(), late.Close(), lateServer.Close()))
	require.NoError(t, old.Wait())
	lines := readSessionLog(t, log).where(func(l logLine) bool { return l.Player == player.LocalAddr().String() })
	assert.Len(t, lines, 1)
	assert.Equal(t, api.ByDirection{ToServer: 15, ToPlayer: 15}, lines.bytes())
}

func TestOldProcessKeepsTLSConnectionsNoLongerThanTheDrainTimeout(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	e, servers := newEndingTLS(t), rig.ListenTCP(t, backend)
	old, replace := serveTwice(t, append(withRoutes(t, e.route(7000, "")), "--drain-timeout", "200ms")...)
	player, server := e.dial(), servers.Next()
	player.Exchange(server, "hello")
	replace()
	requireWasReset(t, player.Raw, server)
	assert.Contains(t, old.Log(), "the drain timeout has passed")
}

func TestDrainWaitsForTLSConnections(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	e, servers := newEndingTLS(t), rig.ListenTCP(t, backend)
	relay := e.serve("", "--drain-timeout", "1h")
	player, server := e.dial(), servers.Next()
	relay.Signal(syscall.SIGTERM)
	relay.WaitLog("draining")
	player.Exchange(server, "hello")
	require.NoError(t, errors.Join(player.Close(), server.Close()))
	require.NoError(t, relay.Wait())
}
