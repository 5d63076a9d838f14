//go:build e2e

package e2e

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// family is an IP family. The cluster of several nodes has both.
type family string

const (
	ipv4 family = "IPv4"
	ipv6 family = "IPv6"
)

var families = []family{ipv4, ipv6}

func familyOf(ip string) family {
	if strings.Contains(ip, ":") {
		return ipv6
	}
	return ipv4
}

// flag is the one that selects the family for iproute2.
func (f family) flag() string { return "-" + strings.TrimPrefix(string(f), "IPv") }

var lastSource = map[family]netip.Addr{}

// newSource returns an address of the players' network that nobody has had.
func (f family) newSource(t *testing.T) netip.Addr {
	if !lastSource[f].IsValid() {
		name := map[family]string{ipv4: "E2E_PLAYER_CIDR", ipv6: "E2E_PLAYER_CIDR6"}[f]
		lastSource[f] = netip.MustParsePrefix(variable(t, name)).Addr()
	}
	lastSource[f] = lastSource[f].Next()
	return lastSource[f]
}

// endpoint waits for the ready label, and returns a port's address in one family.
func (s server) endpoint(t *testing.T, port string, f family) endpoint {
	t.Helper()
	list := s.published(t)
	i := slices.IndexFunc(list, func(e endpoint) bool { return e.Name == port && familyOf(e.Address) == f })
	require.NotEqual(t, -1, i, "the port %s has no %s address among %v", port, f, list)
	return list[i]
}

// join adds a player who has an address of its own.
func (s server) join(t *testing.T, transport string, f family) *player {
	t.Helper()
	return newPlayer(t, f.newSource(t), transport, s.endpoint(t, transport, f).String(), s.name)
}

// playDualStack has n players of each transport and family join, until the test ends.
func (s server) playDualStack(t *testing.T, n int) (m match) {
	t.Helper()
	for range n {
		for _, f := range families {
			for _, transport := range transports {
				m = append(m, s.join(t, transport, f))
			}
		}
	}
	return m
}
