package metrics

import (
	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/forward"
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/route"
)

// The label isn't "namespace", since Prometheus gives that to every series of a Pod.
var (
	namespacePacketsDesc = describe("relay_namespace_packets_total", "Datagrams forwarded for a namespace's servers.", "server_namespace", "protocol", "direction")
	namespaceBytesDesc   = describe("relay_namespace_bytes_total", "Payload bytes forwarded for a namespace's servers.", "server_namespace", "protocol", "direction")

	linesDesc      = describe("relay_session_log_lines_total", "Lines written to the session log.")
	lostLinesDesc  = describe("relay_session_log_lines_lost_total", "Sessions' lines lost because the session log was too slow, or couldn't be written.")
	summarizedDesc = describe("relay_session_log_lines_summarized_total", "Sessions' lines that were left out on purpose, and added to a summary.", "reason")
	writingDesc    = describe("relay_session_log_writing", "0 while the session log's last write has failed, or is stalled.")
)

// TrackNamespaces has TrackForwarder add the traffic of each namespace.
func (r *Registry) TrackNamespaces() { r.byNamespace = true }

// namespaces must follow a call of Stats, which collects the kernel's counts.
func (out scrape) namespaces(f *forward.Forwarder) {
	for key, v := range f.NamespaceTraffic() {
		for d := range meter.Directions {
			if key.Protocol == route.UDP {
				out.counter(namespacePacketsDesc, v.Packets[d], key.Namespace, key.Protocol.String(), d.String())
			}
			out.counter(namespaceBytesDesc, v.Bytes[d], key.Namespace, key.Protocol.String(), d.String())
		}
	}
}

// TrackSessionLog adds the metrics of an edge that has a session log.
func (r *Registry) TrackSessionLog(status func() api.SessionLog) {
	r.SessionLog = status
	r.register(func(out scrape) {
		s := status()
		out.counter(linesDesc, s.Written)
		out.counter(lostLinesDesc, s.Lost)
		out.counter(summarizedDesc, s.Unanswered, "unanswered")
		out.counter(summarizedDesc, s.OverRate, "over_rate")
		out.flag(writingDesc, s.Error == "")
	})
}
