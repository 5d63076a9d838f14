package admin

import (
	"context"
	"fmt"
	"log/slog"
	"strings"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/forward"
	"gameserver.relay/relay/internal/route"
)

// ServeKicks lets administrators end a player's sessions.
func (s *Server) ServeKicks(f *forward.Forwarder, log *slog.Logger) {
	handleCommand(s, "POST /kick", log, func(ctx context.Context, r api.KickRequest, log *slog.Logger) (api.Ended, error) {
		player, err := api.ParsePlayer(r.Player)
		if err != nil {
			return api.Ended{}, badRequest(err)
		}
		ended, err := f.Kick(ctx, player)
		log = log.With("by", r.By, "player", strings.TrimSuffix(player.String(), ":0"), "udp", ended[route.UDP], "tcp", ended[route.TCP])
		if err != nil {
			log.Warn("kick is incomplete", "error", err)
			return api.Ended{}, fmt.Errorf("the kick is incomplete: %w", err)
		}
		log.Warn("player kicked")
		return EndedOf(ended), nil
	})
}

// EndedOf converts a count of sessions.
func EndedOf(e forward.Ended) api.Ended { return api.Ended{UDP: e[route.UDP], TCP: e[route.TCP]} }
