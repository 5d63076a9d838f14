package ticket

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
)

// resolve returns one address or more, in the order in which to try them.
func resolve(ctx context.Context, address string) ([]netip.AddrPort, error) {
	if literal, err := netip.ParseAddrPort(address); err == nil {
		return []netip.AddrPort{unmap(literal)}, nil
	}
	host, service, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, err := net.DefaultResolver.LookupPort(ctx, "udp", service)
	if err != nil {
		return nil, err
	}
	addrs, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return nil, err
	}
	var edges []netip.AddrPort
	for _, addr := range otherFamilySecond(addrs) {
		edges = append(edges, netip.AddrPortFrom(addr.Unmap(), uint16(port)))
	}
	return edges, nil
}

// otherFamilySecond keeps a network whose IPv6 or IPv4 is broken from using up a dial's time. It reorders its argument.
func otherFamilySecond(addrs []netip.Addr) []netip.Addr {
	i := slices.IndexFunc(addrs, func(a netip.Addr) bool { return a.Unmap().Is4() != addrs[0].Unmap().Is4() })
	if i < 0 {
		return addrs
	}
	other := addrs[i]
	return slices.Insert(slices.Delete(addrs, i, i+1), 1, other)
}

// checkEdge refuses an address that no reply can come from.
func checkEdge(edge netip.AddrPort) error {
	if a := edge.Addr(); !a.IsValid() || a.IsUnspecified() || a.IsMulticast() || edge.Port() == 0 {
		return fmt.Errorf("join %s: that is not one host's address and port", edge)
	}
	return nil
}

func unmap(a netip.AddrPort) netip.AddrPort { return netip.AddrPortFrom(a.Addr().Unmap(), a.Port()) }
