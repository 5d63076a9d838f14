package blackbox

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/test/rig"
	"gameserver.relay/relay/ticket"
)

// forwarderAddr is where `relay connect` listens, on the players' host.
var forwarderAddr = loopback(8303)

// forwarder is a running `relay connect`.
type forwarder struct {
	t       *testing.T
	logFile string
}

// forward runs it on the players' host. It must stop cleanly when the test ends.
func (bed *testbed) forward(text string, args ...string) forwarder {
	t := bed.t
	f := forwarder{t, filepath.Join(t.TempDir(), "log")}
	log := rig.Must(os.Create(f.logFile))(t)
	defer log.Close()
	cmd := rig.Command(context.Background(), append([]string{"connect", "--ticket", text, "--listen", forwarderAddr.String(), edgeAddr.String()}, args...)...)
	cmd.Stderr = log
	require.NoError(t, bed.players.Do(cmd.Start))
	t.Cleanup(func() {
		stopCleanly(t, cmd)
		if assert.NotContains(t, f.log(), text[len(text)-20:]); t.Failed() {
			t.Logf("log of relay connect:\n%s", f.log())
		}
	})
	f.waitLog("point the game at")
	return f
}

func stopCleanly(t *testing.T, cmd *exec.Cmd) {
	assert.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	defer time.AfterFunc(rig.Patience, func() { _ = cmd.Process.Signal(syscall.SIGQUIT) }).Stop()
	assert.NoError(t, cmd.Wait())
}

func (f forwarder) log() string { return rig.ReadFile(f.t, f.logFile) }

func (f forwarder) waitLog(text string) {
	f.t.Helper()
	rig.Eventually(f.t, "relay connect to say "+text, func() bool { return strings.Contains(f.log(), text) })
}

func (bed *testbed) localGame() *rig.UDP { return bed.udp(bed.players, "127.0.0.1:0") }

func (bed *testbed) localConnection() (c *rig.TCP) {
	bed.on(bed.players, func() { c = rig.Dial(bed.t, forwarderAddr.String()) })
	return c
}

// leaveNetwork takes the players' IPv4 address away, and with it their routes.
func (bed *testbed) leaveNetwork() {
	require.NoError(bed.t, bed.players.IP("address flush dev players to 198.18.0.0/24"))
}

func (bed *testbed) enterNetwork(address string) {
	require.NoError(bed.t, bed.players.IP("address add "+address+"/24 dev players"))
}

// playsOn sends until a datagram arrives, and returns the address that the server sees.
func playsOn(t *testing.T, send func(string), server *rig.UDP, payload string) (source netip.AddrPort) {
	t.Helper()
	rig.Eventually(t, payload, func() bool {
		send(payload)
		got, from, _ := server.Receive(20 * time.Millisecond)
		source = from
		return got == payload
	})
	server.Drain()
	return source
}

func TestConnectHoldsFirstDatagramsAndRoams(t *testing.T) {
	onBothPaths(t, func(t *testing.T, bed *testbed) {
		server, player := bed.server(game), bed.localGame()
		relay := bed.serveFile([]string{lockedRoute(t, "arena", "20000", game, "")})
		f := bed.forward(signTicket(t))
		relay.Paused(func() {
			for i := range 50 {
				player.Send(forwarderAddr, fmt.Sprint(i))
			}
		})
		for i := range 50 {
			server.Expect(fmt.Sprint(i))
		}
		source := bed.join(player, forwarderAddr, server)
		for _, size := range []int{0, 1400, 60000} {
			player.RoundTrip(forwarderAddr, server, randomBytes(size))
		}
		assert.NotEqual(t, source, bed.localGame().RoundTrip(forwarderAddr, server, "another socket has a session of its own"))

		send := func(payload string) { player.Send(forwarderAddr, payload) }
		bed.leaveNetwork()
		send("into no network")
		f.waitLog("the relay has stopped answering")
		bed.enterNetwork("198.18.0.3")
		assert.Equal(t, source, playsOn(t, send, server, "a datagram from the new address"))
		assert.Equal(t, source, bed.join(player, forwarderAddr, server))
		for _, line := range []string{"msg=joined", "lost its route", "the relay answers again", "moved to a new address"} {
			f.waitLog(line)
		}
		assert.Equal(t, 2, relay.Metric("relay_sessions_opened_total"))
		assert.NotContains(t, f.log(), "beyond loopback")
	})
}

func TestConnectOnTCP(t *testing.T) {
	inTestbed(t, false, func(t *testing.T, bed *testbed) {
		listener := bed.tcpServer(game)
		bed.serveFile([]string{lockedRoute(t, "arena", "20000", game, "")})
		bed.forward(signTicket(t), "--listen", ":8303").waitLog("listening beyond loopback")

		player := bed.localConnection()
		player.Send("before the welcome")
		require.NoError(t, player.CloseWrite())
		server := listener.Next()
		assert.Equal(t, "before the welcome", rig.Must(server.Rest())(t))
		server.Send("after the half-close")
		require.NoError(t, server.Close())
		assert.Equal(t, "after the half-close", rig.Must(player.Rest())(t))

		player, server = bed.localConnection(), listener.Next()
		server.Exchange(player, "the server speaks first")
		require.NoError(t, server.SetLinger(0))
		require.NoError(t, server.Close())
		_, err := player.Rest()
		assert.ErrorIs(t, err, syscall.ECONNRESET)

		bed.localConnection().Exchange(listener.Next(), "one that is open doesn't hold up the exit")
	})
}

func TestConnectSharesTheRenewedTicket(t *testing.T) {
	inTestbed(t, false, func(t *testing.T, bed *testbed) {
		server, listener := bed.server(game), bed.tcpServer(game)
		relay := bed.serveFile([]string{lockedRoute(t, "arena", "20000", game, "", newTicketKey, oldTicketKey)})
		bed.forward(signTicket(t))
		bed.localGame().RoundTrip(forwarderAddr, server, "with the old key")
		relay.SetRoutes(lockedRoute(t, "arena", "20000", game, "", newTicketKey))
		bed.localGame().RoundTrip(forwarderAddr, server, "with the renewed ticket")
		bed.localConnection().Exchange(listener.Next(), "and so on TCP")
	})
}

func TestConnectFreesIdleChannels(t *testing.T) {
	inTestbed(t, false, func(t *testing.T, bed *testbed) {
		server := bed.server(game)
		bed.serveFile([]string{lockedRoute(t, "arena", "20000", game, "")})
		f := bed.forward(signTicket(t), "--idle-timeout", "2s")
		var players []*rig.UDP
		for range ticket.Channels + 1 {
			players = append(players, bed.localGame())
		}
		for _, player := range players {
			player.Send(forwarderAddr, "at once")
		}
		sources := map[netip.AddrPort]bool{}
		for range ticket.Channels {
			sources[server.Expect("at once")] = true
		}
		assert.Len(t, sources, ticket.Channels)
		f.waitLog("all of the ticket's channels are in use")
		f.waitLog("have both been silent")
		players[ticket.Channels].RoundTrip(forwarderAddr, server, "on a channel that has been freed")
	})
}

func TestConnectExplainsARefusal(t *testing.T) {
	inTestbed(t, false, func(t *testing.T, bed *testbed) {
		server := bed.server(game)
		relay := bed.serveFile([]string{lockedRoute(t, "arena", "20000", game, "", newTicketKey)})
		f, player := bed.forward(signTicket(t), "--join-timeout", "1s"), bed.localGame()
		var err error
		bed.on(bed.players, func() {
			var c net.Conn
			if c, err = net.Dial("tcp", forwarderAddr.String()); err == nil { // the reset can come before the dial returns
				defer c.Close()
				_ = c.SetDeadline(rig.Deadline())
				_, err = c.Read(make([]byte, 1))
			}
		})
		assert.ErrorIs(t, err, syscall.ECONNRESET)
		player.Send(forwarderAddr, "refused")
		rig.Eventually(t, "both errors", func() bool {
			return strings.Count(f.log(), "doesn't answer a ticket that it refuses; `relay check`") == 2
		})

		relay.SetRoutes(lockedRoute(t, "arena", "20000", game, ""))
		playsOn(t, func(payload string) { player.Send(forwarderAddr, payload) }, server, "the next try")
	})
}
