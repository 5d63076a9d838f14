package admin

import (
	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/keypair"
)

// maxHosts bounds what is repeated for each route, since a whole pool can share a certificate that has hundreds.
const maxHosts = 10

func certificatesOf(store *keypair.Store, names []string) (all []api.Certificate) {
	for _, name := range names {
		c := api.Certificate{Name: name, ID: api.CertificateID(name), Error: textOf(store.Err(name))}
		if pair := store.Get(name); pair != nil {
			hosts := keypair.HostsOf(pair.Leaf())
			c.Hosts, c.MoreHosts = hosts[:min(len(hosts), maxHosts)], max(len(hosts)-maxHosts, 0)
			c.NotBefore, c.NotAfter = pair.Leaf().NotBefore, pair.Leaf().NotAfter
		}
		all = append(all, c)
	}
	return all
}
