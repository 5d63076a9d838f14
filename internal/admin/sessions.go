package admin

import (
	"context"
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
		ctx, cancel := context.WithTimeout(r.Context(), workerTimeout)
		defer cancel()
		players, err := f.Players(ctx, server)
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		body := api.Sessions{Sessions: make([]api.Session, len(players))}
		for i, p := range players {
			body.Sessions[i] = api.Session{
				Protocol: p.Protocol.String(), Port: p.Port, Player: p.Address, Source: p.Source, StandIn: p.StandIn, Backend: p.Backend,
				Path: pathOf(p.Protocol, p.Offloaded), Answered: p.Answered, IdleSeconds: p.Idle.Seconds(),
			}
		}
		writeJSON(w, body)
	}
}
