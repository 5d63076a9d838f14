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
	transitDesc       = describe("relay_transit_seconds", "Time from the kernel's receipt of a datagram to the end of its send, in userspace.")
	routesDesc        = describe("relay_routes", "Routes, one for each port and protocol.", "state")

	offloadEnabledDesc  = describe("relay_offload_enabled", "1 if the kernel may forward established UDP sessions.")
	offloadPacketsDesc  = describe("relay_offload_packets_total", "The part of relay_packets_total that the kernel forwarded.", "direction")
	offloadSessionsDesc = describe("relay_offload_sessions", "UDP sessions that the kernel is forwarding both ways.")
)

// dataPath reads the workers' counters at scrape time.
type dataPath struct{ forwarder *forward.Forwarder }

func (c dataPath) Describe(out chan<- *prometheus.Desc) { prometheus.DescribeByCollect(c, out) }

func (c dataPath) Collect(out chan<- prometheus.Metric) {
	counts, err := stats(context.Background(), c.forwarder)
	if err != nil {
		out <- prometheus.NewInvalidMetric(packetsDesc, err)
		return
	}
	emit := series(out)
	for _, p := range []route.Protocol{route.UDP, route.TCP} {
		emit.protocol(p, &counts.Protocols[p])
	}
	out <- histogram(&counts.Protocols[route.UDP].Transit)
	for i, n := range counts.WorkerSessions {
		emit.gauge(workerSessionDesc, float64(n), strconv.Itoa(i))
	}
	emit.gauge(offloadEnabledDesc, truth(c.forwarder.NoOffload() == nil))
	emit.gauge(offloadSessionsDesc, float64(counts.Offload.Sessions))
	for d := range meter.Directions {
		emit.counter(offloadPacketsDesc, counts.Offload.Packets[d], d.String())
	}
	routes := c.forwarder.RouteCounts()
	for _, state := range forward.States {
		emit.gauge(routesDesc, float64(routes[state]), string(state))
	}
}

func (out series) protocol(p route.Protocol, c *meter.Counters) {
	for d := range meter.Directions {
		if p == route.UDP {
			out.counter(packetsDesc, c.Packets[d], p.String(), d.String())
		}
		out.counter(bytesDesc, c.Bytes[d], p.String(), d.String())
	}
	for r := meter.None + 1; r < meter.Reasons; r++ {
		out.counter(dropsDesc, c.Drops[r], p.String(), r.String())
	}
	for _, r := range meter.Evictions {
		out.counter(evictedDesc, c.Evicted[r], p.String(), r.String())
	}
	out.counter(ejectionsDesc, c.Ejections, p.String())
	out.counter(openedDesc, c.Opened, p.String())
	out.gauge(sessionsDesc, float64(c.Opened-c.Ended), p.String())
}

func histogram(t *meter.Transit) prometheus.Metric {
	buckets, count := map[float64]uint64{}, uint64(0)
	for i, n := range t.Counts {
		if count += n; i < meter.TransitBounds {
			buckets[meter.TransitBound(i).Seconds()] = count
		}
	}
	return prometheus.MustNewConstHistogram(transitDesc, count, t.Sum.Seconds(), buckets)
}
