package blackbox

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/test/rig"
)

func onlySession(t *testing.T, relay *rig.Relay, server string) api.Session {
	t.Helper()
	sessions := rig.Must(api.At(relay.Admin()).Sessions(t.Context(), server))(t)
	require.Len(t, sessions, 1)
	return sessions[0]
}

func TestSessionCountsWhatItsRouteDoesAndTimesItsGaps(t *testing.T) {
	t.Parallel()
	for name, offload := range map[string]bool{"userspace": false, "offload": true} {
		t.Run(name, func(t *testing.T) {
			inTestbed(t, offload, func(t *testing.T, bed *testbed) {
				route := "{protocol: udp, listen: 20000, to: '" + game + "', %s}"
				edge := bed.serveFile([]string{fmt.Sprintf(route, "")})
				player, server := bed.player(), bed.server(game)
				source := bed.join(player, edgeAddr, server)
				before := time.Now()
				player.RoundTrip(edgeAddr, server, "before")
				rig.Elapse(t, rig.Quiet, "a gap")
				player.RoundTrip(edgeAddr, server, "after")
				gap := time.Since(before)
				server.Send(source, "only one way")
				player.Expect("only one way")

				check := func() api.Session {
					s := onlySession(t, edge.Relay, game)
					assert.Equal(t, edge.Routes()[0].Traffic, s.Traffic)
					for _, timing := range []*api.Timing{s.FromPlayer, s.FromServer} {
						assert.Greater(t, timing.LongestGapSeconds, 0.99*rig.Quiet.Seconds())
						assert.LessOrEqual(t, timing.LongestGapSeconds, s.AgeSeconds)
						assert.Positive(t, timing.JitterSeconds)
					}
					return s
				}
				s := check()
				assert.Equal(t, s.Packets.ToServer+1, s.Packets.ToPlayer)
				assert.GreaterOrEqual(t, s.AgeSeconds, gap.Seconds())

				// A packet rate takes the session out of the kernel.
				edge.SetRoutes(fmt.Sprintf(route, "packet-rate: 1"))
				edge.Paused(func() {
					for range 10 {
						player.Send(edgeAddr, "too fast")
					}
				})
				rig.Eventually(t, "all ten to be counted", func() bool {
					r := edge.Routes()[0]
					return r.Packets.ToServer+r.Drops["packet_rate"] == s.Packets.ToServer+10
				})
				assert.Positive(t, check().Drops["packet_rate"])
			})
		})
	}
}

func TestConnectionHasItsBytesAndBothLegs(t *testing.T) {
	t.Parallel()
	for _, path := range []string{"splice", "kernel"} {
		t.Run(path, func(t *testing.T) {
			inTestbed(t, path == "kernel", func(t *testing.T, bed *testbed) {
				listener := bed.tcpServer(game)
				edge := bed.serveFile([]string{fmt.Sprintf("{protocol: tcp, listen: 20000, to: '%s', tcp-path: %s}", game, path)})
				player, server := bed.dial("198.18.0.2:0", edgeAddr), listener.Next()
				const rounds, size = 5, 3000
				for range rounds {
					player.Exchange(server, randomBytes(size))
				}
				rig.Eventually(t, "every byte to be counted", func() bool {
					return onlySession(t, edge.Relay, game).Bytes == api.ByDirection{ToServer: rounds * size, ToPlayer: rounds * size}
				})
				s := onlySession(t, edge.Relay, game)
				assert.Equal(t, path, s.Path)
				for _, leg := range []*api.Leg{s.PlayerLeg, s.ServerLeg} {
					assert.Positive(t, leg.RTTSeconds)
					assert.Less(t, leg.RTTSeconds, s.AgeSeconds)
					assert.GreaterOrEqual(t, leg.Segments, uint64(rounds))
				}
			})
		})
	}
}
