package bymatch

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	"gameserver.relay/relay/internal/controller/expose"
	"gameserver.relay/relay/internal/controller/match"
	"gameserver.relay/relay/internal/controller/publish"
	"gameserver.relay/relay/internal/controller/spec"
	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// namesOf returns the names of the route of a server that has been granted one name, or none.
// The default name needs no grant, since the operator gives it to one server, and it takes no other's connections.
func namesOf(s *expose.Snapshot, m *match.Server, granted []string) (names []string) {
	if s.Pool != nil && s.Pool.Name == m.Pool && s.Pool.DefaultServer == s.Key {
		names = append(names, route.DefaultName)
	}
	for _, name := range granted {
		names = append(names, name, spec.PublicName(name))
	}
	return slices.Compact(names)
}

func publishesName(s *discovery.Server, name string) bool {
	host, path := route.SplitName(spec.PublicName(name))
	return slices.ContainsFunc(publish.Endpoints(s), func(e discovery.Endpoint) bool {
		return e.Path == path && (host == "" || e.Address == host)
	})
}

// isAnyHost reports whether players may use a server's host to dial the pool's names that have no host. Those
// are published with the pool's address. If the template has no host, any DNS name may lead there too,
// and if the pool ends TLS for paths, their URLs may have any host that is in its certificate.
func (st *Strategy) isAnyHost(m *match.Server) bool {
	if !m.Named() || len(m.Requested) == 0 {
		return false
	}
	host, _ := route.SplitName(m.Requested[0])
	if _, err := netip.ParseAddr(host); err == nil {
		return true
	}
	pool := st.env.Pools[m.Pool]
	if pool == nil || strings.HasPrefix(strings.TrimSpace(pool.NameTemplate), "/") || pool.RoutesByPath() && pool.Defaults.Policy.Secrets != "" {
		return true
	}
	return slices.ContainsFunc(st.env.Services.Blocks(m.Pool), func(b spec.PortBlock) bool {
		return slices.ContainsFunc(b.Addresses, func(address string) bool {
			address = strings.ToLower(strings.TrimSuffix(address, "."))
			return address == spec.PublicName(host) || strings.HasPrefix(host, "*.") && strings.HasSuffix(address, host[1:])
		})
	})
}

// quarantined returns a record that reserves the name of a server whose Pod has gone for its namespace,
// or nil. Its players still dial that name, and a StatefulSet's next Pod will ask for it.
func (st *Strategy) quarantined(s *expose.Snapshot) *match.Server {
	last, _ := st.registry.Last(s.Key)
	pool := st.env.Pools[last.Pool]
	if !last.Named() || last.Granted == nil || !last.Fits(pool) || s.Pod.Runs(last.Owner.UID) {
		return nil
	}
	if last.QuarantineEnd.IsZero() {
		last.QuarantineEnd = time.Now().Add(pool.Quarantine)
	}
	left := time.Until(last.QuarantineEnd)
	if left <= 0 {
		return nil
	}
	st.env.ReconcileQueue.AddAfter(s.Key, left)
	last.Ended = true
	return &last
}
