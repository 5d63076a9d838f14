package blackbox

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/test/rig"
)

// logLine is a line of the session log, of either type.
type logLine struct {
	Version                                                int
	Type, Route, Namespace, Server, Player, Backend, Cause string
	Time, Opened                                           time.Time
	Packets, Bytes                                         api.ByDirection
	Ended, Unanswered, Lost                                int
	ServerLeg                                              struct {
		RTTSeconds float64 `json:"rtt_seconds"`
	} `json:"server_leg"`
}

type logLines []logLine

func sessionLogPath(t *testing.T) string { return filepath.Join(t.TempDir(), "sessions.log") }

// readSessionLog leaves out a last line that is being written.
func readSessionLog(t *testing.T, path string) (lines logLines) {
	t.Helper()
	for text := range strings.Lines(rig.ReadFile(t, path)) {
		if strings.HasSuffix(text, "\n") {
			var line logLine
			require.NoError(t, json.Unmarshal([]byte(text), &line), text)
			lines = append(lines, line)
		}
	}
	return lines
}

func (lines logLines) where(wanted func(logLine) bool) logLines {
	return slices.DeleteFunc(slices.Clone(lines), func(l logLine) bool { return !wanted(l) })
}

func (lines logLines) of(route string) logLines {
	return lines.where(func(l logLine) bool { return l.Route == route })
}

func (lines logLines) ends() (causes []string) {
	for _, l := range lines.where(func(l logLine) bool { return l.Type == "session" && l.Cause != "ongoing" }) {
		causes = append(causes, l.Cause)
	}
	return causes
}

func (lines logLines) sum() (packets, bytes api.ByDirection) {
	for _, l := range lines {
		packets.ToServer, packets.ToPlayer = packets.ToServer+l.Packets.ToServer, packets.ToPlayer+l.Packets.ToPlayer
		bytes.ToServer, bytes.ToPlayer = bytes.ToServer+l.Bytes.ToServer, bytes.ToPlayer+l.Bytes.ToPlayer
	}
	return packets, bytes
}

func (lines logLines) bytes() api.ByDirection { _, bytes := lines.sum(); return bytes }

// exchanges is a player who sends a request and waits for its reply, over and over.
type exchanges struct {
	route  string
	player net.Conn
	count  atomic.Uint64
}

const requestSize, replySize = 100, 333

func (e *exchanges) run(ctx context.Context, t *testing.T) {
	for buffer := make([]byte, replySize); ctx.Err() == nil; e.count.Add(1) {
		_ = e.player.SetDeadline(rig.Deadline())
		_, _ = e.player.Write(buffer[:requestSize])
		if _, err := io.ReadFull(e.player, buffer); !assert.NoError(t, err, e.route) {
			return
		}
		time.Sleep(100 * time.Microsecond)
	}
}

func (e *exchanges) bytes() api.ByDirection {
	return api.ByDirection{ToServer: requestSize * e.count.Load(), ToPlayer: replySize * e.count.Load()}
}

// play has the players go on from before f until after it.
func play(t *testing.T, players []*exchanges, f func()) {
	ctx, stop := context.WithCancel(t.Context())
	var playing sync.WaitGroup
	defer playing.Wait()
	defer stop()
	for _, p := range players {
		playing.Go(func() { p.run(ctx, t) })
	}
	awaitMore := func() {
		for _, p := range players {
			want := p.count.Load() + 20
			rig.Eventually(t, "traffic on "+p.route, func() bool { return p.count.Load() > want })
		}
	}
	awaitMore()
	f()
	awaitMore()
}

// joinEveryPath returns a player for UDP on port 20000, and one for TCP on each of the two ports after it.
func (bed *testbed) joinEveryPath() []*exchanges {
	t, udp, tcp := bed.t, bed.server(game), bed.tcpServer(game)
	go func() {
		for buffer := make([]byte, replySize); ; {
			_, from, err := udp.ReadFromUDPAddrPort(buffer)
			if err != nil {
				return
			}
			_, _ = udp.WriteToUDPAddrPort(buffer, from)
		}
	}()
	players := []*exchanges{{route: "udp/20000"}, {route: "tcp/20001"}, {route: "tcp/20002"}}
	for i, p := range players {
		bed.on(bed.players, func() { p.player = rig.Must(net.Dial(p.route[:3], edge(20000+i).String()))(t) })
		t.Cleanup(func() { _ = p.player.Close() })
	}
	for range players[1:] {
		go func(server net.Conn) {
			for buffer := make([]byte, replySize); ; {
				if _, err := io.ReadFull(server, buffer[:requestSize]); err != nil {
					return
				}
				_, _ = server.Write(buffer)
			}
		}(tcp.Next())
	}
	return players
}

func TestSessionLogAddsUpAcrossAReloadAndATakeOver(t *testing.T) {
	onBothPaths(t, func(t *testing.T, bed *testbed) {
		path, dir, tcpPath := sessionLogPath(t), t.TempDir(), "splice"
		if bed.offload {
			tcpPath = "kernel"
		}
		routes := func(name string) []string {
			return []string{
				fmt.Sprintf("{protocol: udp, listen: 20000, to: '%s', name: %s}", game, name),
				fmt.Sprintf("{protocol: tcp, listen: 20001, to: '%s', name: %s}", game, name),
				fmt.Sprintf("{protocol: tcp, listen: 20002, to: '%s', name: %s, tcp-path: %s}", game, name, tcpPath),
			}
		}
		flags := []string{"--session-log", path, "--session-log-interval", "100ms"}
		old := bed.serveFile(routes("before"), append(flags, "--state-dir", dir)...)
		players := bed.joinEveryPath()
		awaitKernel := func(relay *rig.Relay) {
			if bed.offload {
				relay.WaitMetric(1, "relay_offload_sessions")
				relay.WaitMetric(1, "relay_offload_connections")
			}
		}

		play(t, players, func() {
			awaitKernel(old.Relay)
			old.SetRoutes(routes("after")...)
		})
		rig.Eventually(t, "the lines to add up to what was sent", func() bool {
			lines := readSessionLog(t, path)
			return !slices.ContainsFunc(players, func(p *exchanges) bool { return lines.of(p.route).bytes() != p.bytes() })
		})
		packets, bytes := readSessionLog(t, path).sum()
		for _, prefix := range []string{"relay_", "relay_namespace_"} {
			assert.EqualValues(t, bytes.ToServer, old.Metric(prefix+"bytes_total", "to_server"))
			assert.EqualValues(t, bytes.ToPlayer, old.Metric(prefix+"bytes_total", "to_player"))
			assert.EqualValues(t, packets.ToServer+packets.ToPlayer, old.Metric(prefix+"packets_total"))
		}

		var next *rig.Relay
		play(t, players, func() {
			next = takeOver(t, old.Relay, dir, bed.flags(append(flags, "--config", old.Path))...)
			awaitKernel(next)
		})
		next.Stop()

		lines := readSessionLog(t, path)
		for _, p := range players {
			own := lines.of(p.route)
			assert.Equal(t, p.bytes(), own.bytes(), p.route)
			assert.Equal(t, []string{"handed_over", "shutdown"}, own.ends(), p.route)
			last := own[len(own)-1]
			assert.Equal(t, []any{1, p.player.LocalAddr().String(), game, "after"}, []any{last.Version, last.Player, last.Backend, last.Server})
			assert.WithinRange(t, last.Opened, time.Now().Add(-time.Minute), last.Time)
		}
		packets, _ = lines.sum()
		assert.Equal(t, api.ByDirection{ToServer: players[0].count.Load(), ToPlayer: players[0].count.Load()}, packets)
		assert.Positive(t, lines.of("tcp/20001")[0].ServerLeg.RTTSeconds)
	})
}

func TestSessionLogHasBytesThatAreAcknowledgedAfterBothFINs(t *testing.T) {
	inTestbed(t, true, func(t *testing.T, inner *testbed) {
		path, bed := sessionLogPath(t), &kernelBed{testbed: inner, tcp: inner.tcpServer(game)}
		relay := bed.serveFile(bed.routes(""), "--session-log", path)
		player, server := bed.open(edgeAddr)
		require.NoError(t, server.CloseWrite())
		expectRest(t, player, "", nil)

		bed.on(bed.pods, func() {
			nft(t, "add table inet mute", "add chain inet mute out { type filter hook output priority 0; }", "add rule inet mute out tcp sport 7000 drop")
		})
		player.Send("the last words")
		require.NoError(t, player.Close())
		relay.WaitMetric(0, "relay_sessions")
		assert.Zero(t, relay.Metric("relay_bytes_total"))
		bed.on(bed.pods, func() { nft(t, "delete table inet mute") })

		rig.Eventually(t, "the line", func() bool { return len(readSessionLog(t, path)) > 0 })
		relay.Stop()
		lines := readSessionLog(t, path)
		assert.Equal(t, []string{"closed"}, lines.ends())
		assert.Equal(t, api.ByDirection{ToServer: uint64(len("the last words"))}, lines.bytes())
	})
}

func TestSessionLogSummarizesAFloodAndIsRotated(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	const flood = 200
	path, server := sessionLogPath(t), rig.ListenUDP(t, backend)
	relay := rig.Serve(t, "--forward", "udp/20000="+backend, "--session-log", path, "--session-log-addresses", "network", "--idle-timeout", "1s")
	for range flood {
		rig.Player(t).Send(endpoint, "forged")
		server.Expect("forged")
	}
	rig.Player(t).RoundTrip(endpoint, server, "hello")
	relay.WaitMetric(0, "relay_sessions")
	relay.WaitMetric(1, "relay_session_log_lines_total")
	relay.WaitMetric(flood, "relay_session_log_lines_summarized_total", "unanswered")

	require.NoError(t, os.Rename(path, path+".1"))
	relay.Signal(syscall.SIGHUP)
	rig.Eventually(t, "a new file", func() bool { _, err := os.Stat(path); return err == nil })
	relay.Stop()

	rotated, current := readSessionLog(t, path+".1"), readSessionLog(t, path)
	require.Equal(t, []string{"idle"}, rotated.ends())
	assert.Equal(t, "127.0.0.0/24", rotated[0].Player)
	require.Len(t, current, 1)
	assert.Equal(t, []any{"summary", flood, flood}, []any{current[0].Type, current[0].Unanswered, current[0].Ended})
	assert.Equal(t, api.ByDirection{ToServer: flood * uint64(len("forged"))}, current.bytes())
	assert.Equal(t, os.FileMode(0o600), rig.Must(os.Stat(path))(t).Mode())
}

func TestSessionLogThatCannotBeWrittenStopsNothing(t *testing.T) {
	for name, want := range map[string]string{"full": "no space left", "closed": "broken pipe", "unread": "more than a second"} {
		t.Run(name, func(t *testing.T) {
			if !rig.Isolate(t) {
				return
			}
			path, afterStart := "/dev/full", func() {}
			if name != "full" {
				path = sessionLogPath(t)
				require.NoError(t, syscall.Mkfifo(path, 0o600))
				reader := rig.Must(os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0))(t)
				defer reader.Close()
				if name == "closed" {
					afterStart = func() { _ = reader.Close() }
				}
			}
			server := rig.ListenUDP(t, backend)
			relay := rig.Serve(t, "--forward", "udp/20000="+backend, "--session-log", path, "--session-log-interval", "100ms")
			afterStart()
			for range 400 { // whose lines are more than a pipe holds
				rig.Player(t).RoundTrip(endpoint, server, "hello")
			}
			relay.WaitMetric(0, "relay_session_log_writing")
			if name != "unread" {
				relay.WaitMetric(400, "relay_session_log_lines_lost_total")
			}
			rig.Player(t).RoundTrip(endpoint, server, "still forwarding")
			assert.Regexp(t, "can't write its session log.*"+want, statusReport(t, relay).Warnings)
			if name == "full" { // which is enough, since a check waits for the silent server
				out, _ := checkRoute(t, "20000", "--admin", relay.Admin())
				assert.Contains(t, out, "can't write its session log")
			}
			relay.Stop()
			assert.Contains(t, relay.Log(), "the session log lacks its last lines")
		})
	}
}

func TestSessionLogOnStandardOutput(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	path, server := sessionLogPath(t), rig.ListenTCP(t, backend)
	out := rig.Must(os.Create(path))(t)
	defer out.Close()
	cmd := rig.Command(t.Context(), "serve", "--forward", tcpRoute, "--session-log", "-", "--admin", "127.0.0.1:0")
	cmd.Stdout = out
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	var player net.Conn
	rig.Eventually(t, "the port", func() bool { player, _ = net.Dial("tcp", public); return player != nil })
	accepted := server.Next()
	accepted.Send("bye")
	require.NoError(t, accepted.Close())
	rig.Must(io.ReadAll(player))(t)
	require.NoError(t, player.Close())
	rig.Eventually(t, "the line", func() bool { return len(readSessionLog(t, path)) > 0 })
	assert.Equal(t, []string{"closed"}, readSessionLog(t, path).ends())
	assert.Equal(t, api.ByDirection{ToPlayer: 3}, readSessionLog(t, path).bytes())
}

func TestSessionLogSettingsAreChecked(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	for flag, want := range map[string]string{
		"--session-log=" + filepath.Join(t.TempDir(), "missing", "log"): "--session-log: open .*no such file",
		"--session-log-rate=5": "--session-log-rate has no effect without --session-log",
	} {
		out, err := rig.Command(t.Context(), "serve", "--forward", tcpRoute, flag).CombinedOutput()
		assert.Error(t, err)
		assert.Regexp(t, want, string(out))
	}
}
