package forward

import (
	"net/netip"
	"slices"
)

// PingTargets lists the addresses to ping: the backends of the routes that have sessions, each once. It troubles no
// worker, so a route's backends are all listed, even if its sessions are on only some. An empty server means all.
func (f *Forwarder) PingTargets(server string) (addresses []netip.Addr) {
	if f.Live() == 0 {
		return nil
	}
	f.mu.Lock()
	for _, a := range f.routes {
		if a.shared.Live() == 0 || server != "" && a.route.Name != server {
			continue
		}
		for _, backends := range [][]netip.AddrPort{a.route.Backends, a.route.Draining} {
			for _, b := range backends {
				addresses = append(addresses, b.Addr().Unmap())
			}
		}
	}
	f.mu.Unlock()
	slices.SortFunc(addresses, netip.Addr.Compare)
	return slices.Compact(addresses)
}
