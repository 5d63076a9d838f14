package metrics

import (
	"time"

	"gameserver.relay/relay/internal/pinger"
)

var (
	pingsDesc         = describe("relay_backend_pings_total", "Pings of backends that have answered at least once.", "result")
	pingAddressesDesc = describe("relay_backend_ping_addresses", "Backend addresses that are being pinged.", "state")
	highestRTTDesc    = describe("relay_backend_highest_rtt_seconds", "The median round-trip time of the slowest backend that answers pings, or 0.")
)

// TrackPings adds the totals of the pings of backends.
func (r *Registry) TrackPings(p *pinger.Pinger) {
	r.register(func(out scrape) {
		results, totals := p.Results()
		out.counter(pingsDesc, totals.Answered, "answered")
		out.counter(pingsDesc, totals.Lost, "lost")
		states, highest := map[pinger.State]int{}, time.Duration(0)
		for _, result := range results {
			if states[result.State]++; result.State == pinger.Answering {
				highest = max(highest, result.RTT)
			}
		}
		for _, state := range pinger.States {
			out.gauge(pingAddressesDesc, float64(states[state]), string(state))
		}
		out.gauge(highestRTTDesc, highest.Seconds())
	})
}
