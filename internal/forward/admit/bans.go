package admit

import (
	"net/netip"

	"gameserver.relay/relay/internal/route"
)

// SetBanned replaces the networks that every gate refuses. They are one set for
// the whole process, so changing it costs the same however many routes there are.
func (p *ProcessState) SetBanned(networks route.Networks) { p.banned.Store(&networks) }

// Banned reports whether a player is in one of those networks.
func (p *ProcessState) Banned(player netip.Addr) bool {
	networks := p.banned.Load()
	return networks != nil && networks.Contains(player.WithZone(""))
}
