//go:build peers

package blackbox

import (
	"os"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/test/netns"
	"gameserver.relay/relay/test/rig"
)

// teeworldsTimeout is how long either end of the game waits for the other.
const teeworldsTimeout = 10 * time.Second

func TestPeerTeeworldsJoinsByTicketAndRoams(t *testing.T) {
	inTestbed(t, false, func(t *testing.T, bed *testbed) {
		require.NoError(t, netns.Sysctl("ipv4/ip_forward", "0"))
		t.Setenv("PATH", os.Getenv("PATH")+":/usr/games")
		server := bed.start(bed.pods, "teeworlds-server", "-f", "server.cfg")
		server.waitOutput("server name is 'Teeworlds behind Relay'")
		relay := bed.serveFile([]string{lockedRoute(t, "arena", "20000", pod(8303), "")})
		forwarder := bed.forward(signTicket(t))

		t.Setenv("DISPLAY", ":"+bed.start(bed.players, "Xvfb", "-displayfd", "1", "-screen", "0", "800x600x24").waitOutput(`(?m)^(\d+)$`)[0])
		bed.start(bed.players, "teeworlds", "gfx_fullscreen 0", "gfx_screen_width 800", "gfx_screen_height 600", "gfx_limitfps 1", "gfx_maxfps 10",
			"snd_enable 0", "cl_show_welcome 0", "player_name alice", "connect "+forwarderAddr.String())
		logged := server.waitOutput(`player has entered the game. ClientID=0 addr=(\S+)`)[0]
		server.waitOutput(`team_join player='0:alice'`)
		playsFrom := func(address string) {
			rig.Eventually(t, "the session to be at "+address, func() bool {
				for _, s := range rig.Must(api.At(relay.Admin()).Sessions(t.Context(), "arena"))(t) {
					if s.Source.String() == logged && s.Player.Addr().String() == address {
						return true
					}
				}
				return false
			})
			for _, direction := range []string{"to_player", "to_server"} {
				before := relay.Metric("relay_packets_total", direction)
				rig.Eventually(t, "play "+direction, func() bool { return relay.Metric("relay_packets_total", direction) > before+20 })
			}
		}
		playsFrom("198.18.0.2")

		bed.leaveNetwork()
		forwarder.waitLog("lost its route")
		bed.enterNetwork("198.18.0.3")
		playsFrom("198.18.0.3")
		forwarder.waitLog("moved to a new address")
		rig.Elapse(t, teeworldsTimeout+time.Second, "the game to drop a player whom it has lost")
		playsFrom("198.18.0.3")
		assert.Len(t, regexp.MustCompile(`player has entered|client dropped`).FindAllString(rig.ReadFile(t, server.log), -1), 1)
		t.Logf("relay connect says:\n%s", forwarder.log())
	})
}
