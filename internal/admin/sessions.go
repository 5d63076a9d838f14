package admin

import (
	"net/http"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/forward"
)

func sessions(f *forward.Forwarder) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		server := r.FormValue("server")
		if server == "" {
			http.Error(w, "name a server as /routes does: /sessions?server=NAME", http.StatusBadRequest)
			return
		}
		players, err := f.Players(r.Context(), server)
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		body := api.Sessions{Sessions: make([]api.Session, len(players))}
		for i, p := range players {
			body.Sessions[i] = api.Session{
				Protocol: p.Protocol.String(), Port: p.Port, Player: p.Address, Source: p.Source, Backend: p.Backend,
				Path: pathOf(p.Protocol, p.Offloaded), Answered: p.Answered, IdleSeconds: p.Idle.Seconds(),
			}
		}
		writeJSON(w, body)
	}
}
