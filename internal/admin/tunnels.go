package admin

import (
	"context"
	"net/http"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/peer"
)

func (s *Server) listTunnels(w http.ResponseWriter, r *http.Request) {
	player, err := api.ParsePlayer(r.FormValue("player"))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	var tunnels []peer.TunnelStatus
	if s.mesh != nil {
		ctx, cancel := context.WithTimeout(r.Context(), workerTimeout)
		defer cancel()
		if tunnels, err = s.mesh.Tunnels(ctx, player); err != nil {
			unavailable(w, err)
			return
		}
	}
	body := api.Tunnels{Tunnels: []api.Tunnel{}}
	for _, t := range tunnels {
		body.Tunnels = append(body.Tunnels, api.Tunnel{
			Player: t.Player, Port: t.Port, Owner: t.Owner, AgeSeconds: t.Age.Seconds(),
			Packets:    api.ByDirection{ToServer: t.Packets[meter.ToServer], ToPlayer: t.Packets[meter.ToPlayer]},
			FromPlayer: *timingOf(t.Timing[meter.ToServer]), FromOwner: *timingOf(t.Timing[meter.ToPlayer]),
		})
	}
	writeJSON(w, body)
}
