package ban

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/tool/remote"
)

// Kick ends a player's sessions on every edge, since a moved session is not on the edge that
// the player reaches. It fails if there were none, or if an edge that runs couldn't be asked.
func Kick(ctx context.Context, install remote.Components, player netip.AddrPort, out io.Writer) error {
	request := api.KickRequest{Player: player.String(), By: operator()}
	if player.Port() == 0 {
		request.Player = player.Addr().String()
	}
	var (
		total         api.Ended
		asked, failed int64
	)
	for _, a := range askAll(ctx, install.Edges, func(ctx context.Context, c *api.Client) (api.Ended, error) { return c.Kick(ctx, request) }) {
		switch {
		case errors.Is(a.err, remote.ErrNotRunning):
		case a.err != nil:
			failed++
			say(out, "Error: %v", a.err)
		default:
			asked++
			if total.UDP, total.TCP = total.UDP+a.body.UDP, total.TCP+a.body.TCP; a.body != (api.Ended{}) {
				say(out, "Ended %s of %s on %s.", describeEnded(a.body), request.Player, a.client.Name)
			}
		}
	}
	if total.UDP > 0 {
		say(out, "A UDP client's next datagram opens a new session. To keep the player out, run: relay ban %s --for 1h", player.Addr())
	}
	switch {
	case failed > 0:
		return fmt.Errorf("%s may still have sessions on %s", request.Player, count(failed, "edge"))
	case asked == 0:
		return errors.New("no edge is running")
	case total == api.Ended{}:
		return fmt.Errorf("%s has no session on %s", request.Player, count(asked, "edge"))
	}
	return nil
}
