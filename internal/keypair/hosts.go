package keypair

import (
	"crypto/x509"
	"slices"
)

// HostsOf lists the DNS names and the IP addresses that a certificate is for. The caller must not modify them.
func HostsOf(c *x509.Certificate) []string {
	hosts := slices.Clip(c.DNSNames)
	for _, ip := range c.IPAddresses {
		hosts = append(hosts, ip.String())
	}
	return hosts
}
