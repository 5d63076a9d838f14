package admin

import (
	"encoding/json"
	"net/http"
	"net/netip"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/forward"
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/route"
)

func routes(f *forward.Forwarder) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, server := api.Routes{Routes: []api.Route{}}, r.FormValue("server")
		for s := range f.Routes() {
			if server == "" || s.Name == server {
				body.Routes = append(body.Routes, routeOf(&s))
			}
		}
		writeJSON(w, body)
	}
}

func routeOf(s *forward.RouteStatus) api.Route {
	r := api.Route{
		Name:     s.Name,
		Protocol: s.Protocol.String(),
		Address:  s.Addr,
		Port:     s.Port,
		Backends: append([]netip.AddrPort{}, s.Backends...),
		Draining: s.Draining,
		Options:  s.Policy.String(),
		State:    string(s.State),
		Path:     pathOf(s.Protocol, s.Offloaded > 0),
		Sessions: s.Sessions,
		Traffic:  trafficOf(&s.Traffic),
	}
	if s.Kind != route.Plain {
		r.Kind = s.Kind.String()
	}
	if s.Kind == route.ByName {
		r.Names = s.Matches
	} else {
		r.Tokens = len(s.Matches)
	}
	if s.Err != nil {
		r.Error = s.Err.Error()
	}
	return r
}

func pathOf(p route.Protocol, offloaded bool) string {
	switch {
	case p == route.TCP:
		return "splice"
	case offloaded:
		return "kernel"
	}
	return "userspace"
}

func trafficOf(t *meter.Traffic) api.Traffic {
	both := func(n [meter.Directions]uint64) api.Both {
		return api.Both{ToServer: n[meter.ToServer], ToPlayer: n[meter.ToPlayer]}
	}
	body := api.Traffic{Packets: both(t.Packets), Bytes: both(t.Bytes)}
	for reason, n := range t.Dropped() {
		if body.Drops == nil {
			body.Drops = map[string]uint64{}
		}
		body.Drops[reason.String()] = n
	}
	return body
}

func writeJSON(w http.ResponseWriter, body any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has gone
}
