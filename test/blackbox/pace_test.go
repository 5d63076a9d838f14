package blackbox

import (
	"iter"
	"time"

	"gameserver.relay/relay/test/rig"
)

// paced counts to n, with at least interval before each step. It is for traffic that must keep to a rate.
func paced(n int, interval time.Duration) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range n {
			if time.Sleep(interval); !yield(i) {
				return
			}
		}
	}
}

// sendInPieces sends each piece once the relay has had its chance to read the one
// before. The liveness probe shows that, since every worker runs a round to answer it.
// A scrape would too, but dozens of those can outlast the wait for a client's first bytes.
func sendInPieces(relay *rig.Relay, conn *rig.TCP, pieces ...string) {
	for _, piece := range pieces {
		relay.Get("/livez")
		conn.Send(piece)
	}
}
