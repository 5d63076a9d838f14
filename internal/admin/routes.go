package admin

import (
	"net/http"
	"net/netip"

	"gameserver.relay/relay/internal/forward"
	"gameserver.relay/relay/internal/route"
)

// Routes is the body of GET /routes.
type Routes struct {
	Routes []Route `json:"routes"`
}

// Route is one listener, and where it leads.
type Route struct {
	Name     string           `json:"name"`
	Protocol string           `json:"protocol"`
	Address  netip.Addr       `json:"address,omitzero"` // absent for every address
	Port     uint16           `json:"port"`
	Kind     string           `json:"kind,omitempty"` // absent for a plain route
	Names    []string         `json:"names,omitempty"`
	Tokens   int              `json:"tokens,omitempty"` // how many, since they are secret
	Backends []netip.AddrPort `json:"backends"`
	Draining []netip.AddrPort `json:"draining,omitempty"`
	Options  string           `json:"options,omitempty"`
	State    forward.State    `json:"state"`
	Error    string           `json:"error,omitempty"`
	Sessions int64            `json:"sessions"`
}

func routes(f *forward.Forwarder) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		body := Routes{Routes: []Route{}}
		for _, s := range f.Routes() {
			r := Route{
				Name:     s.Name,
				Protocol: s.Protocol.String(),
				Address:  s.Addr,
				Port:     s.Port,
				Backends: append([]netip.AddrPort{}, s.Backends...),
				Draining: s.Draining,
				Options:  s.Policy.String(),
				State:    s.State,
				Sessions: s.Sessions,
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
			body.Routes = append(body.Routes, r)
		}
		writeJSON(w, body)
	}
}
