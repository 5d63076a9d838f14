package blackbox

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/test/rig"
	"gameserver.relay/relay/ticket"
)

func TestManualsCodeSignsTicketsThatGetIn(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	server, listener := rig.ListenUDP(t, backend), rig.ListenTCP(t, backend)
	rig.ServeFile(t, rig.RoutesFile(lockedRoute(t, "arena", "20000", backend, "")))
	page, dir := rig.ReadFile(t, rig.Path("docs/ticket-clients.md")), t.TempDir()
	rig.WriteFile(t, filepath.Join(dir, "ticket.key"), "\n"+oldTicketKey+"\r\n"+newTicketKey+"\n")
	for language, command := range map[string][2]string{"python": {"python3", "sign.py"}, "js": {"node", "sign.mjs"}} {
		block := regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindStringSubmatch(page)
		require.NotNil(t, block, language)
		rig.WriteFile(t, filepath.Join(dir, command[1]), block[1])
		cmd := exec.Command(rig.Need(t, command[0]), command[1])
		cmd.Dir, cmd.Stderr = dir, os.Stderr
		signed := rig.Must(ticket.Parse(string(rig.Must(cmd.Output())(t))))(t)

		datagrams := rig.Must(ticket.DialUDP(t.Context(), public, signed))(t)
		rig.Must(io.WriteString(datagrams, language))(t)
		server.Expect(language)
		stream := rig.Must(ticket.DialTCP(t.Context(), public, signed))(t)
		rig.Must(io.WriteString(stream, language))(t)
		listener.Next().Expect(language)
		require.NoError(t, datagrams.Close())
		require.NoError(t, stream.Close())
	}
}

// cClient is a running sdk/c/example.c.
type cClient struct {
	t   *testing.T
	in  io.Writer
	out *bufio.Reader
}

func (bed *testbed) startC(binary, protocol string) cClient {
	t := bed.t
	cmd := exec.CommandContext(t.Context(), binary, protocol, edgeAddr.Addr().String(), "20000")
	cmd.Env, cmd.Stderr = []string{"RELAY_TICKET=" + signTicket(t)}, os.Stderr
	in, out := rig.Must(cmd.StdinPipe())(t), rig.Must(cmd.StdoutPipe())(t)
	require.NoError(t, out.(*os.File).SetReadDeadline(rig.Deadline().Add(rig.Patience)))
	require.NoError(t, bed.players.Do(cmd.Start))
	t.Cleanup(func() { _ = cmd.Wait() })
	return cClient{t, in, bufio.NewReader(out)}
}

func (c cClient) send(text string) { rig.Must(io.WriteString(c.in, text))(c.t) }

func (c cClient) expect(line string) { require.Equal(c.t, line, rig.Must(c.out.ReadString('\n'))(c.t)) }

func TestCClientPlaysAndRoams(t *testing.T) {
	inTestbed(t, false, func(t *testing.T, bed *testbed) {
		binary := filepath.Join(t.TempDir(), "example")
		run(t, "gcc", "-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic", "-o", binary, rig.Path("sdk/c/example.c"))
		server, listener := bed.server(game), bed.tcpServer(game)
		relay := bed.serveFile([]string{lockedRoute(t, "arena", "20000", game, "")})

		stream, accepted := bed.startC(binary, "tcp"), listener.Next()
		accepted.Send("the server speaks first\n")
		stream.expect("the server speaks first\n")
		stream.send("and the game answers")
		accepted.Expect("and the game answers")

		player := bed.startC(binary, "udp")
		player.send("join")
		source := server.Expect("join")
		for _, address := range []string{"198.18.0.3", "198.18.0.4"} {
			bed.leaveNetwork()
			player.send("into no network")
			bed.enterNetwork(address)
			assert.Equal(t, source, playsOn(t, player.send, server, "from "+address))
			server.Send(source, "to "+address+"\n")
			player.expect("to " + address + "\n") // and no welcome before it
		}
		assert.Equal(t, 1, relay.Metric("relay_sessions_opened_total", "udp"))
	})
}
