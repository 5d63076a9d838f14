package blackbox

import (
	"testing"
	"time"

	"gameserver.relay/relay/test/rig"
)

func TestBusyPollSpinsAfterTrafficAndThenSleeps(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	server, player := rig.ListenUDP(t, backend), rig.Player(t)
	relay := rig.Serve(t, "--forward", udpRoute, "--workers", "1", "--busy-poll=3s")
	assertIdle(t, relay)

	before := relay.Usage().CPU
	player.RoundTrip(endpoint, server, "hello")
	rig.Eventually(t, "the worker to spin", func() bool { return relay.Usage().CPU-before > 100*time.Millisecond })
	player.RoundTrip(endpoint, server, "while it spins")
	time.Sleep(3 * time.Second)
	assertIdle(t, relay)
}
