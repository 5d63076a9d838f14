package admin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"time"

	"gameserver.relay/relay/internal/admin/access"
	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/route"
)

// A network with a shorter prefix than these is a whole provider or more, and is likely a typing error.
const widestIPv4, widestIPv6 = 16, 32

// These are the errors of a process whose bans are kept by another.
var (
	ErrStandby error = statusError{http.StatusMisdirectedRequest, errors.New("this controller isn't the leader, which keeps the bans")}

	ErrHasControlPlane error = statusError{http.StatusMisdirectedRequest, errors.New("this edge gets its bans from its control plane, so that all edges " +
		"have the same: leave --admin out, or give the leading controller's admin port")}
)

// Bans are a process's bans.
type Bans struct {
	List func() (route.Bans, error)

	// Change leaves the result's WasBanned and Bans for its caller to fill in.
	Change func(context.Context, route.BanChange) (api.BanResult, error)
}

// ServeBans lets administrators list, add and lift bans.
func (s *Server) ServeBans(b Bans, log *slog.Logger) {
	s.handle("/bans", access.Local, b.list)
	handleCommand(s, "POST /bans", log, b.add)
	handleCommand(s, "DELETE /bans", log, b.lift)
}

func (b Bans) list(w http.ResponseWriter, r *http.Request) {
	bans, err := b.List()
	if text := r.FormValue("network"); err == nil && text != "" {
		var network netip.Prefix
		if network, err = route.ParseNetwork(text); err != nil {
			err = badRequest(err)
		}
		bans = bans.Overlapping(network)
	}
	if err != nil {
		writeError(w, err)
		return
	}
	writeJSON(w, api.Bans{Bans: bansOf(bans)})
}

func (b Bans) add(ctx context.Context, r api.BanRequest, log *slog.Logger) (api.BanResult, error) {
	ban, err := banOf(r, time.Now())
	if err != nil {
		return api.BanResult{}, badRequest(err)
	}
	log = log.With("by", r.By, "network", ban.Network.String(), "until", ban.Until.Format(time.RFC3339))
	result, err := b.change(ctx, ban.Network, log, func(bans route.Bans) (route.Bans, error) { return bans.With(ban) })
	if err == nil {
		log.Warn("network banned")
	}
	return result, err
}

func (b Bans) lift(ctx context.Context, r api.BanRequest, log *slog.Logger) (api.BanResult, error) {
	network, err := route.ParseNetwork(r.Network)
	if err != nil {
		return api.BanResult{}, badRequest(err)
	}
	log = log.With("by", r.By, "network", network.String())
	result, err := b.change(ctx, network, log, func(bans route.Bans) (route.Bans, error) { return bans.Without(network), nil })
	if err == nil {
		log.Warn("network unbanned", "was_banned", result.WasBanned)
	}
	return result, err
}

// change makes a change to one network's ban, and logs a failure.
func (b Bans) change(ctx context.Context, network netip.Prefix, log *slog.Logger, change route.BanChange) (api.BanResult, error) {
	var before, after route.Bans
	result, err := b.Change(ctx, func(bans route.Bans) (_ route.Bans, err error) {
		before = bans
		after, err = change(bans)
		return after, err
	})
	switch {
	case errors.Is(err, ErrStandby), errors.Is(err, ErrHasControlPlane): // the command asks every process, to find the right one
		return result, err
	case err != nil:
		log.Warn("the bans can't be changed", "error", err)
		if errors.Is(err, route.ErrTooManyBans) {
			err = statusError{http.StatusConflict, err}
		}
		return result, err
	}
	result.WasBanned, result.Bans = before.Has(network), bansOf(after.Overlapping(network))
	return result, nil
}

func banOf(r api.BanRequest, now time.Time) (route.Ban, error) {
	network, err := route.ParseNetwork(r.Network)
	widest := widestIPv6
	if network.Addr().Is4() {
		widest = widestIPv4
	}
	switch longest := int64(route.MaxBanDuration / time.Second); {
	case err != nil:
		return route.Ban{}, err
	case r.Seconds < 1 || r.Seconds > longest:
		return route.Ban{}, fmt.Errorf("seconds must be from 1 to %d", longest)
	case network.Bits() < widest && !r.AllowWide:
		return route.Ban{}, fmt.Errorf("%s is wider than a /%d, and may have many of your players: pass --allow-wide if you mean it", network, widest)
	}
	return route.Ban{Network: network, Until: time.Unix(now.Unix()+1+r.Seconds, 0).UTC()}, nil // rounded up
}

func bansOf(bans route.Bans) []api.Ban {
	body := make([]api.Ban, len(bans))
	for i, ban := range bans {
		body[i] = api.Ban(ban)
	}
	return body
}
