package admin

import (
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"gameserver.relay/relay/internal/forward"
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/route"
)

var (
	serverSessionsDesc = describe("relay_server_sessions", "A server's open sessions.", "server", "port", "protocol")
	serverPacketsDesc  = describe("relay_server_packets_total", "A server's datagrams forwarded.", "server", "port", "protocol", "direction")
	serverBytesDesc    = describe("relay_server_bytes_total", "A server's payload bytes forwarded.", "server", "port", "protocol", "direction")
	serverDropsDesc    = describe("relay_server_drops_total", "A server's datagrams dropped, and TCP connections turned away.", "server", "port", "protocol", "reason")
)

// TrackServers adds metrics for each server. They are read from the routes at
// each scrape, so nothing is left of a server that has gone.
func (s *Server) TrackServers(f *forward.Forwarder) { s.registry.MustRegister(servers{f}) }

type servers struct{ forwarder *forward.Forwarder }

func (servers) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{serverSessionsDesc, serverPacketsDesc, serverBytesDesc, serverDropsDesc} {
		out <- desc
	}
}

func (c servers) Collect(out chan<- prometheus.Metric) {
	type (
		server struct {
			name, port string
			protocol   route.Protocol
		}
		total struct {
			sessions int64
			meter.Traffic
		}
	)
	totals := map[server]*total{} // of the addresses that it listens on
	for r := range c.forwarder.Routes("") {
		if r.Sessions == 0 && r.Traffic == (meter.Traffic{}) {
			continue // much of a fleet only waits
		}
		key := server{strings.ToValidUTF8(r.Name, "?"), strconv.Itoa(int(r.Port)), r.Protocol}
		if totals[key] == nil {
			totals[key] = &total{}
		}
		totals[key].sessions += r.Sessions
		totals[key].Add(&r.Traffic)
	}
	emit := series(out)
	for s, t := range totals {
		emit.gauge(serverSessionsDesc, float64(t.sessions), s.name, s.port, s.protocol.String())
		for d := range meter.Directions {
			if s.protocol == route.UDP {
				emit.counter(serverPacketsDesc, t.Packets[d], s.name, s.port, s.protocol.String(), d.String())
			}
			emit.counter(serverBytesDesc, t.Bytes[d], s.name, s.port, s.protocol.String(), d.String())
		}
		for reason, n := range t.ByReason() {
			emit.counter(serverDropsDesc, n, s.name, s.port, s.protocol.String(), reason.String())
		}
	}
}
