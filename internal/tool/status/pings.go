package status

import (
	"fmt"
	"net/netip"
	"slices"

	"gameserver.relay/relay/internal/admin/api"
)

const maxPingRows = 20

// Ping is what one edge has measured of one backend address.
type Ping struct {
	api.Ping
	Edge string `json:"edge"`
}

func pingsOf(edge string, latency *api.Latency) (pings []Ping) {
	if latency != nil {
		for _, p := range latency.Pings {
			pings = append(pings, Ping{p, edge})
		}
	}
	return pings
}

// addPingColumns gives each route the worst figures of its backends from any edge, if any backend has figures.
func (r Report) addPingColumns(routes table) {
	byAddress := map[netip.Addr][]*api.PingFigures{}
	for _, p := range r.Pings {
		if p.PingFigures != nil {
			byAddress[p.Address] = append(byAddress[p.Address], p.PingFigures)
		}
	}
	if len(byAddress) == 0 {
		return
	}
	routes.addColumns([]string{"RTT", "LOSS"}, func(i int) []string {
		var rtt, loss float64
		for _, backend := range slices.Concat(r.Routes[i].Backends, r.Routes[i].Draining) {
			for _, p := range byAddress[backend.Addr().Unmap()] {
				rtt, loss = max(rtt, p.RTTSeconds), max(loss, p.Loss)
			}
		}
		if rtt == 0 {
			return []string{"", ""}
		}
		return []string{formatRTT(rtt), formatLoss(loss)}
	})
}

func formatLoss(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }

// pingTable says once for each reason why there are no figures, since a whole install tends to have the same.
func pingTable(pings []Ping) string {
	var reasons []string
	t := table{{"PINGED", "FROM", "STATE", "RTT", "LOWEST", "JITTER", "LOSS"}}
	for _, p := range pings[:min(len(pings), maxPingRows)] {
		if p.PingFigures != nil {
			t.add(p.Address.String(), p.Edge, p.State, formatRTT(p.RTTSeconds), formatRTT(p.LowestRTTSeconds), formatRTT(p.JitterSeconds), formatLoss(p.Loss))
			continue
		}
		t.add(p.Address.String(), p.Edge, p.State, "", "", "", "")
		if p.State == api.PingUnmeasurable && !slices.Contains(reasons, p.Reason) {
			reasons = append(reasons, p.Reason)
		}
	}
	text := t.String()
	if more := len(pings) - maxPingRows; more > 0 {
		text += fmt.Sprintf("and %d more, which -o json lists\n", more)
	}
	for _, reason := range reasons {
		text += "Not measurable: " + escape(reason) + "\n"
	}
	return text
}

func (r Report) serverPings() string {
	if r.Server == "" {
		return ""
	}
	return pingTable(r.Pings)
}

func (r *Report) diagnosePings() {
	var problems []string
	for _, p := range r.Pings {
		if problem := p.Problem(p.Edge); problem != "" {
			problems = append(problems, problem)
		}
	}
	for _, problem := range problems[:min(len(problems), maxListed)] {
		r.warn("%s", problem)
	}
	if more := len(problems) - maxListed; more > 0 {
		r.warn("%d more paths from an edge to a backend are slow or lose pings", more)
	}
}
