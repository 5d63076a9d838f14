package server

import (
	"context"
	"time"

	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/xds/resource"
)

const (
	// banTimeout is how long an operator waits for an edge that doesn't answer.
	banTimeout = 3 * time.Second

	banPollInterval = 10 * time.Millisecond
)

// SetBans sends the bans to the edges that have asked for them.
func (t *Table) SetBans(bans route.Bans) {
	encoded := resource.EncodeBans(bans)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.bans = encoded
	for e := range t.edges {
		if e.capabilities.Bans() {
			e.listeners.markDirty(resource.BansName)
			e.flush()
		}
	}
}

// AwaitBans waits for the connected edges to answer the last SetBans. It returns
// how many have applied it, and by node ID, why each of the others hasn't.
func (t *Table) AwaitBans(ctx context.Context) (applied int, failed map[string]string) {
	ctx, cancel := context.WithTimeout(ctx, banTimeout)
	defer cancel()
	for ; ; time.Sleep(banPollInterval) {
		applied, failed, pending := t.banDelivery()
		if !pending || ctx.Err() != nil {
			return applied, failed
		}
	}
}

func (t *Table) banDelivery() (applied int, failed map[string]string, pending bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	failed = map[string]string{}
	for e := range t.edges {
		switch refusal := e.listeners.nacks[resource.BansName]; {
		case !e.capabilities.Relay:
			failed[e.node] = "it is not a relay, and can't apply bans"
		case !e.capabilities.Bans():
			failed[e.node] = "it is too old to apply bans, and needs an upgrade"
		case refusal != nil:
			failed[e.node] = "it refuses the bans: " + refusal.Reason
		case !e.listeners.unackedSince(resource.BansName).IsZero():
			failed[e.node], pending = "it hasn't acknowledged the change yet", true
		default:
			applied++
		}
	}
	return applied, failed, pending
}
