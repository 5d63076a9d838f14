package metrics

import (
	"cmp"
	"slices"
	"strings"

	"gameserver.relay/relay/internal/forward/health"
)

// maxDeadSeries keeps an outage of a whole fleet from becoming one of Prometheus too.
const maxDeadSeries = 100

var (
	checksDesc   = describe("relay_health_checks_total", "Health checks of backends.", "result")
	backendsDesc = describe("relay_checked_backends", "Backends that have a health check.", "state")
	deadDesc     = describe("relay_backend_dead_since_timestamp_seconds", "When a dead backend was found to be so.", "server", "backend", "cause")
)

func (out scrape) health(stats health.Stats) {
	for r := range health.Results {
		out.counter(checksDesc, stats.Checks[r], r.String())
	}
	for _, state := range health.States {
		out.gauge(backendsDesc, float64(stats.Backends[state]), string(state))
	}
}

// deadBackends names servers and their addresses, so it is among the metrics for each server.
func (out scrape) deadBackends(stats health.Stats) {
	// The longest dead come first, so that a series stays for as long as its backend is dead.
	slices.SortFunc(stats.Dead, func(a, b health.DeadBackend) int {
		return cmp.Or(a.Since.Compare(b.Since), a.Backend.Compare(b.Backend))
	})
	seen := map[[3]string]bool{}
	for _, d := range stats.Dead[:min(len(stats.Dead), maxDeadSeries)] {
		if labels := [3]string{strings.ToValidUTF8(d.Server, "?"), d.Backend.String(), string(d.Cause)}; !seen[labels] {
			seen[labels] = true
			out.gauge(deadDesc, float64(d.Since.Unix()), labels[:]...)
		}
	}
}
