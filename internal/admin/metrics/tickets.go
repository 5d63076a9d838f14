package metrics

import "gameserver.relay/relay/internal/forward"

var hellosDesc = describe("relay_ticket_hellos_total", "Hellos with a valid ticket that have been answered. The others are among the drops.", "outcome")

func (out scrape) hellos(stats *forward.Stats) {
	out.counter(hellosDesc, stats.Hellos.Challenged, "challenged")
	out.counter(hellosDesc, stats.Hellos.Opened, "opened")
	out.counter(hellosDesc, stats.Hellos.Kept, "kept")
	out.counter(hellosDesc, stats.Hellos.Roamed, "roamed")
}

// TrackTicketKeyFiles adds the metric of the static routes' key files.
func (r *Registry) TrackTicketKeyFiles(bad func() int) {
	desc := describe("relay_ticket_bad_key_files", "Files of ticket keys that can't be reloaded, and whose last good keys are in use.")
	r.register(func(out scrape) { out.gauge(desc, float64(bad())) })
}
