package admin

import (
	"context"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"gameserver.relay/relay/internal/forward"
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/route"
)

// Every label takes its values from a fixed list, so the number of series
// doesn't grow with routes or players.
var (
	packetsDesc       = describe("relay_packets_total", "Datagrams forwarded.", "protocol", "direction")
	bytesDesc         = describe("relay_bytes_total", "Payload bytes forwarded.", "protocol", "direction")
	dropsDesc         = describe("relay_drops_total", "Datagrams dropped, and TCP connections turned away.", "protocol", "reason")
	sessionsDesc      = describe("relay_sessions", "UDP sessions and TCP connections that are open.", "protocol")
	openedDesc        = describe("relay_sessions_opened_total", "UDP sessions and TCP connections opened.", "protocol")
	evictedDesc       = describe("relay_sessions_evicted_total", "Sessions ended because they are now denied, or to make room.", "protocol", "reason")
	ejectionsDesc     = describe("relay_backend_ejections_total", "Times that a shared port's backend was passed over for failing.", "protocol")
	workerSessionDesc = describe("relay_worker_sessions", "Open sessions on each worker.", "worker")
	routesDesc        = describe("relay_routes", "Routes, one for each port and protocol.", "state")

	offloadEnabledDesc  = describe("relay_offload_enabled", "1 if the kernel may forward established UDP sessions.")
	offloadPacketsDesc  = describe("relay_offload_packets_total", "The part of relay_packets_total that the kernel forwarded.", "direction")
	offloadSessionsDesc = describe("relay_offload_sessions", "UDP sessions that the kernel is forwarding both ways.")
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

// dataPath reads the workers' counters at scrape time.
type dataPath struct{ forwarder *forward.Forwarder }

func (c dataPath) Describe(out chan<- *prometheus.Desc) { prometheus.DescribeByCollect(c, out) }

func (c dataPath) Collect(out chan<- prometheus.Metric) {
	counter := func(d *prometheus.Desc, n uint64, labels ...string) {
		out <- prometheus.MustNewConstMetric(d, prometheus.CounterValue, float64(n), labels...)
	}
	gauge := func(d *prometheus.Desc, n uint64, labels ...string) {
		out <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, float64(n), labels...)
	}

	workers, err := stats(context.Background(), c.forwarder)
	if err != nil {
		out <- prometheus.NewInvalidMetric(packetsDesc, err)
		return
	}
	kernel, err := c.forwarder.OffloadStats()
	if err != nil {
		out <- prometheus.NewInvalidMetric(packetsDesc, err)
		return
	}
	var enabled uint64
	if c.forwarder.NoOffload() == nil {
		enabled = 1
	}
	gauge(offloadEnabledDesc, enabled)
	gauge(offloadSessionsDesc, uint64(kernel.Sessions))
	for d := range meter.Directions {
		counter(offloadPacketsDesc, kernel.Packets[d], d.String())
	}

	total := forward.WorkerStats{route.UDP: {Packets: kernel.Packets, Bytes: kernel.Bytes}}
	for i, w := range workers {
		var sessions uint64
		for p := range w {
			total[p].Add(&w[p])
			sessions += w[p].Opened - w[p].Ended
		}
		gauge(workerSessionDesc, sessions, strconv.Itoa(i))
	}
	for _, p := range []route.Protocol{route.UDP, route.TCP} {
		t := &total[p]
		for d := range meter.Directions {
			if p == route.UDP {
				counter(packetsDesc, t.Packets[d], p.String(), d.String())
			}
			counter(bytesDesc, t.Bytes[d], p.String(), d.String())
		}
		for r := meter.None + 1; r < meter.Reasons; r++ {
			counter(dropsDesc, t.Drops[r], p.String(), r.String())
		}
		for _, r := range meter.Evictions {
			counter(evictedDesc, t.Evicted[r], p.String(), r.String())
		}
		counter(ejectionsDesc, t.Ejections, p.String())
		counter(openedDesc, t.Opened, p.String())
		gauge(sessionsDesc, t.Opened-t.Ended, p.String())
	}

	counts := c.forwarder.RouteCounts()
	for _, state := range forward.States {
		gauge(routesDesc, uint64(counts[state]), string(state))
	}
}
