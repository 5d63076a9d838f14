package admin

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"slices"

	"gameserver.relay/relay/internal/admin/access"
	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/forward"
	"gameserver.relay/relay/internal/pinger"
)

// TrackLatency adds what an edge measures of its backends, its workers and its tunnels. p is nil if pings are off.
func (s *Server) TrackLatency(f *forward.Forwarder, p *pinger.Pinger) {
	if p != nil {
		s.TrackPings(p)
	}
	s.handle("/latency", access.AllowList, oneAtATime(latencyHandler(f, p)))
	s.handle("/tunnels", access.Local, s.listTunnels)
}

func latencyHandler(f *forward.Forwarder, p *pinger.Pinger) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		server := r.FormValue("server")
		addresses, err := narrow(f.PingTargets(server), r.Form["backend"])
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), workerTimeout)
		defer cancel()
		delays, err := f.Delays(ctx, server != "")
		if err != nil {
			unavailable(w, err)
			return
		}
		if p != nil && server != "" {
			p.Burst(addresses)
		}
		body := api.Latency{Pings: pingsOf(p, addresses)}
		for _, d := range delays {
			body.Workers = append(body.Workers, api.WorkerDelays{Datagrams: d.Datagrams, Late: d.Late, Overflows: d.Overflows, StalledSeconds: d.Stalled.Seconds()})
		}
		writeJSON(w, body)
	}
}

// narrow only ever removes addresses, so that no caller can have the edge ping one that isn't a backend.
func narrow(addresses []netip.Addr, wanted []string) ([]netip.Addr, error) {
	keep := map[netip.Addr]bool{}
	for _, text := range wanted {
		addr, err := netip.ParseAddr(text)
		if err != nil {
			return nil, fmt.Errorf("backend %.100q is not an IP address", text)
		}
		keep[addr.Unmap()] = true
	}
	return slices.DeleteFunc(addresses, func(a netip.Addr) bool { return len(keep) > 0 && !keep[a] }), nil
}

func pingsOf(p *pinger.Pinger, addresses []netip.Addr) []api.Ping {
	absent := api.Ping{State: api.PingUnmeasurable, Reason: "the edge has --ping-backends=false"}
	var results []pinger.Result
	if p != nil {
		absent = api.Ping{State: api.PingStarting, Reason: "it hasn't been pinged yet"}
		results, _ = p.Results()
	}
	pings := make([]api.Ping, len(addresses))
	for i, addr := range addresses {
		pings[i] = absent
		if j, found := slices.BinarySearchFunc(results, addr, func(r pinger.Result, a netip.Addr) int { return r.Address.Compare(a) }); found {
			pings[i] = pingOf(&results[j])
		}
		pings[i].Address = addr
	}
	return pings
}

func pingOf(r *pinger.Result) api.Ping {
	ping := api.Ping{State: string(r.State), Reason: r.Reason}
	if r.State == pinger.Answering || r.State == pinger.Silent {
		ping.PingFigures = &api.PingFigures{
			RTTSeconds: r.RTT.Seconds(), JitterSeconds: r.Jitter.Seconds(), LowestRTTSeconds: r.Lowest.Seconds(),
			Loss: r.Loss, Answered: r.Answered, Lost: r.Lost, LostSingly: r.LostSingly,
		}
	}
	return ping
}
