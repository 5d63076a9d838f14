package blackbox

import (
	"context"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/tool/verdict"
	"gameserver.relay/relay/test/netns"
	"gameserver.relay/relay/test/rig"
)

var (
	lossy = netns.Impairment{Loss: 0.3}
	slow  = netns.Impairment{Delay: 75 * time.Millisecond} // each way
)

func TestVerdictNamesTheImpairedLegAndNoOther(t *testing.T) {
	t.Parallel()
	for _, path := range []string{"userspace", "kernel", "moved"} {
		for _, c := range []struct {
			name       string
			leg        verdict.Result
			impairment netns.Impairment
			named      []string // the games in which there is evidence
		}{
			{"player-loss", verdict.PlayerToEdge, lossy, []string{"ticking", "answering", "stream"}},
			{"player-delay", verdict.PlayerToEdge, slow, []string{"stream"}},
			{"server-loss", verdict.EdgeToServer, lossy, lagGames},
			{"server-delay", verdict.EdgeToServer, slow, lagGames},
			{"hop-loss", verdict.EdgeToEdge, lossy, lagGames},
			{"hop-delay", verdict.EdgeToEdge, slow, lagGames},
		} {
			if c.leg == verdict.EdgeToEdge && path != "moved" {
				continue
			}
			t.Run(path+"-"+c.name, func(t *testing.T) {
				inTestbed(t, path == "kernel", func(t *testing.T, inner *testbed) {
					bed := newLagBed(t, inner, c.leg, path == "moved")
					bed.link.Impair(c.impairment)
					bed.expect(c.leg, c.named)
				})
			})
		}
	}
}

// expect asks until each of the games has had the result, since loss is random. No answer on the way may name another leg.
func (bed *lagBed) expect(want verdict.Result, games []string) {
	t, got := bed.t, map[string]bool{}
	rig.Eventually(t, "the verdict "+string(want), func() bool {
		before := bed.stalled()
		verdicts := bed.verdicts()
		starved := bed.stalled() > before // a busy machine can stall an edge too
		require.GreaterOrEqual(t, len(verdicts), 3)
		done := true
		for game, v := range verdicts {
			t.Logf("%s: %+v", game, v)
			for _, fault := range v.Faults {
				require.True(t, fault.Leg == want || fault.Leg == verdict.TheEdge && starved && !bed.offload, "%s: %+v", game, fault)
			}
			if len(v.Faults) == 0 && game != "stream" {
				require.Contains(t, strings.Join(v.CantTell, " "), "UDP doesn't show a constant delay")
			}
			// An edge remembers a gap for longer than the test waits, and a busy machine can pause the test's own games.
			paused := want == verdict.NothingFound && strings.Contains(strings.Join(v.CantTell, " "), "recently paused")
			got[game] = got[game] || v.Result == want || paused
			done = done && (got[game] || !slices.Contains(games, game))
		}
		return done
	})
}

// stall stops a process for most of the time, until the result is called.
func stall(t *testing.T, edge *rig.Relay) (end func()) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for ctx.Err() == nil {
			edge.Signal(syscall.SIGSTOP)
			rig.Elapse(t, 200*time.Millisecond, "the stall")
			edge.Signal(syscall.SIGCONT)
			rig.Elapse(t, 200*time.Millisecond, "the edge to catch up")
		}
	}()
	return func() { cancel(); <-done }
}

func TestVerdictNamesAStalledEdgeOnlyIfItDelaysThePlayer(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"userspace", "kernel", "moved-owner", "moved-via"} {
		t.Run(name, func(t *testing.T) {
			inTestbed(t, name == "kernel", func(t *testing.T, inner *testbed) {
				bed := newLagBed(t, inner, verdict.TheEdge, strings.HasPrefix(name, "moved"))
				defer stall(t, map[bool]*rig.Relay{false: bed.relay, true: bed.via}[name == "moved-via"])()
				if name == "kernel" {
					bed.expect(verdict.NothingFound, []string{"ticking", "stream"})
				} else {
					bed.expect(verdict.TheEdge, lagGames)
				}
			})
		})
	}
}

func TestVerdictFindsNothingWrongWithAHealthyPlayer(t *testing.T) {
	onBothPaths(t, func(t *testing.T, inner *testbed) {
		bed := newLagBed(t, inner, verdict.NothingFound, false)
		bed.expect(verdict.NothingFound, []string{"ticking", "answering", "stream"})
	})
}

func TestVerdictNamesTheEdgeForItsRateLimit(t *testing.T) {
	inTestbed(t, false, func(t *testing.T, bed *testbed) {
		bed.serveFile([]string{arenaRoute("arena", ", packet-rate: 10")})
		player := bed.player()
		player.RoundTrip(edgeAddr, bed.server(game), "hello")
		for range 3 {
			everyTick(t, func() { _, _ = player.WriteToUDPAddrPort([]byte("state"), edgeAddr) })
		}
		out, err := showStatus(t, bed.relay.Admin(), "--player", player.Addr().String(), "--interval", "1s")
		require.NoError(t, err, out)
		assert.Regexp(t, `Verdict: the edge\n +the edge +The edge \S+ dropped \d+ of the session's datagrams\s+\(packet_rate\)`, out)
		assert.Regexp(t, `\n`+player.Addr().String()+` .* \d+ packet_rate\n`, out)
	})
}

func TestStatusShowsEachSessionsFigures(t *testing.T) {
	inTestbed(t, false, func(t *testing.T, inner *testbed) {
		bed := newLagBed(t, inner, verdict.PlayerToEdge, false)
		bed.link.Impair(slow)
		const pair = ` +[\d.k]+/[\d.k]+`
		udp, tcp, player := bed.status("ticking"), bed.status("stream"), bed.status("--player", laggingIP)
		assert.Regexp(t, `\nUDP PLAYER +PACKETS +PACKETS/S +BYTES +JITTER MS +LONGEST GAP MS +DROPS\n(\S+(`+pair+`){5} +-\n){4}`, udp)
		assert.Regexp(t, `\nTCP PLAYER +BYTES +RTT MS +RETRANSMISSIONS +OUT OF ORDER\n.*\n`+laggingIP+`:\d+`+pair+` +[1-9]\d\d/`, tcp)
		assert.Regexp(t, `on stream, tcp/20003, splice\nRoute: player -> \S+ -> 198.18.1.2:7003\nVerdict: (player to edge|the edge)\n`, player)
		assert.Regexp(t, `the other sessions of ticking \(3\):\nUDP PLAYER .*\n`+laggingIP+`:.*\n(198.18.0.2:.*\n){3}`, player)
		for line := range strings.Lines(player) {
			assert.LessOrEqual(t, len(line), 101, line)
		}
		t.Log(udp, tcp, player)
	})
}

func TestStatusExplainsAPlayerThatItCantFind(t *testing.T) {
	inTestbed(t, false, func(t *testing.T, inner *testbed) {
		bed := newLagBed(t, inner, verdict.NothingFound, true)
		for want, args := range map[string][]string{
			"has a session of 192.0.2.1:5:":       {"--player", "192.0.2.1:5"},
			`"alice" is no player`:                {"--player", "alice"},
			"give a server or --player, not both": {"--player", laggingIP, "ticking"},
			"belongs to the peer 198.18.3.1:9358": {"--player", laggingIP},
		} {
			out, err := showStatus(t, viaAdmin, args...)
			assert.Error(t, err, out)
			assert.Contains(t, out, want)
		}
		assert.Contains(t, bed.status("--player", laggingIP), "Route: player -> "+viaAdmin+" -> "+bed.relay.Admin()+" -> "+game)
	})
}
