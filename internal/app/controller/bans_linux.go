package controller

import (
	"context"

	"gameserver.relay/relay/internal/admin"
	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/controller/bans"
	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/xds/server"
)

// termBans are the bans of one term. Only the leader takes a change, since only it can tell which edges have applied it.
type termBans struct {
	store *bans.Store
	table *server.Table
}

func (t *terms) listBans() (route.Bans, error) {
	b := t.bans.Load()
	if b == nil {
		return nil, admin.ErrStandby
	}
	return b.store.Bans()
}

func (t *terms) changeBans(ctx context.Context, change route.BanChange) (api.BanResult, error) {
	b := t.bans.Load()
	if b == nil {
		return api.BanResult{}, admin.ErrStandby
	}
	if err := b.store.Change(ctx, change); err != nil {
		return api.BanResult{}, err
	}
	applied, failed := b.table.AwaitBans(ctx)
	return api.BanResult{Edges: &api.BanDelivery{Applied: applied, Failed: failed}}, nil
}
