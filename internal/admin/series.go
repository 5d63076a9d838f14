package admin

import "github.com/prometheus/client_golang/prometheus"

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

// series takes the values of one scrape.
type series chan<- prometheus.Metric

func (out series) counter(desc *prometheus.Desc, n uint64, labels ...string) {
	out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(n), labels...)
}

func (out series) gauge(desc *prometheus.Desc, value float64, labels ...string) {
	out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

type setGauge = func(value float64, labels ...string)

// gauges adds a metric that is read at scrape time.
func (s *Server) gauges(desc *prometheus.Desc, read func(setGauge)) {
	s.registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		read(func(value float64, labels ...string) { series(out).gauge(desc, value, labels...) })
	}))
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
