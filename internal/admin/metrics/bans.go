package metrics

// TrackBans adds the metric of an edge's bans.
func (r *Registry) TrackBans(count func() int) {
	r.BanCount = count
	desc := describe("relay_bans", "Networks that are banned for a time.")
	r.register(func(out scrape) { out.gauge(desc, float64(count())) })
}
