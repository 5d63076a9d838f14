package metrics

import (
	"strconv"
	"strings"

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
func (r *Registry) TrackServers(f *forward.Forwarder) {
	r.byServer = true
	r.register(func(out scrape) {
		out.servers(f)
		out.deadBackends(f.HealthStats())
	})
}

// serverLabels identify a server's series.
type serverLabels struct {
	name, port string
	protocol   route.Protocol
}

// serverTotal adds up a server's routes on every address that it listens on.
type serverTotal struct {
	sessions int64
	meter.Traffic
}

func (out scrape) servers(f *forward.Forwarder) {
	totals := map[serverLabels]*serverTotal{}
	for r := range f.Routes("") {
		if r.Sessions == 0 && r.Traffic == (meter.Traffic{}) {
			continue // much of a fleet is idle, and needs no series
		}
		key := serverLabels{strings.ToValidUTF8(r.Name, "?"), strconv.Itoa(int(r.Port)), r.Protocol}
		if totals[key] == nil {
			totals[key] = &serverTotal{}
		}
		totals[key].sessions += r.Sessions
		totals[key].Add(&r.Traffic)
	}
	for s, t := range totals {
		out.gauge(serverSessionsDesc, float64(t.sessions), s.name, s.port, s.protocol.String())
		for d := range meter.Directions {
			if s.protocol == route.UDP {
				out.counter(serverPacketsDesc, t.Packets[d], s.name, s.port, s.protocol.String(), d.String())
			}
			out.counter(serverBytesDesc, t.Bytes[d], s.name, s.port, s.protocol.String(), d.String())
		}
		for reason, n := range t.ByReason() {
			out.counter(serverDropsDesc, n, s.name, s.port, s.protocol.String(), reason.String())
		}
	}
}
