package admin

import "github.com/prometheus/client_golang/prometheus"

// TrackReloads adds the config file's metrics, and returns the function to
// tell each reload's outcome to.
func (s *Server) TrackReloads() func(error) {
	reloads := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "relay_config_reloads_total",
		Help: "Readings of the config file since start-up.",
	}, []string{"result"})
	current := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "relay_config_last_reload_successful",
		Help: "0 while the config file is bad and older routes are running.",
	})
	s.registry.MustRegister(reloads, current)
	successes, failures := reloads.WithLabelValues("success"), reloads.WithLabelValues("failure")
	current.Set(1)
	return func(err error) {
		if err != nil {
			current.Set(0)
			failures.Inc()
			return
		}
		current.Set(1)
		successes.Inc()
	}
}

var poolPortsDesc = describe("relay_pool_ports", "Public ports of each pool.", "pool", "state")

// TrackPools adds the pools' metrics. usage is called at each scrape, and
// reports how many ports each pool has in each state.
func (s *Server) TrackPools(usage func(report func(pool, state string, ports int))) {
	s.registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		usage(func(pool, state string, ports int) {
			out <- prometheus.MustNewConstMetric(poolPortsDesc, prometheus.GaugeValue, float64(ports), pool, state)
		})
	}))
}
