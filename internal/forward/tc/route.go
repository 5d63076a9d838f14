package tc

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// Route is how packets leave for a peer.
type Route struct {
	Link    int
	Source  netip.Addr
	Gateway netip.Addr // zero if the peer is on the link

	mtu int // 0 for the link's
}

// Lookup finds the route to peer, from source if that is valid, or says why a program can't use it.
func Lookup(h *netlink.Handle, peer, source netip.Addr) (Route, error) {
	routes, err := h.RouteGetWithOptions(peer.AsSlice(), &netlink.RouteGetOptions{SrcAddr: source.AsSlice()})
	if err != nil || len(routes) == 0 {
		return Route{}, errors.New("there is no route to a peer")
	}
	best := &routes[0]
	switch {
	case best.Type != unix.RTN_UNICAST:
		return Route{}, errors.New("a peer is not another host")
	case best.Encap != nil:
		return Route{}, errors.New("the route to a peer has an encapsulation")
	}
	if !source.IsValid() {
		source, _ = netip.AddrFromSlice(best.Src)
	}
	gateway, _ := netip.AddrFromSlice(best.Gw)
	if via, ok := best.Via.(*netlink.Via); ok {
		gateway, _ = netip.AddrFromSlice(via.Addr)
	}
	return Route{Link: best.LinkIndex, Source: source.Unmap(), Gateway: gateway.Unmap(), mtu: best.MTU}, nil
}

// PathMTU is the largest packet that the route takes on its link.
func (r Route) PathMTU(link netlink.Link) int {
	return min(link.Attrs().MTU, cmp.Or(r.mtu, link.Attrs().MTU))
}

// CheckLink says why a program can't read or redirect an interface's packets.
func CheckLink(link netlink.Link) error {
	if link.Attrs().EncapType != "ether" || flowBased(link) {
		return fmt.Errorf("interface %s is not plain Ethernet", link.Attrs().Name)
	}
	return nil
}

// flowBased tunnels attach metadata to each packet, which the redirect of many kernels leaks.
func flowBased(link netlink.Link) bool {
	switch tunnel := link.(type) {
	case *netlink.Vxlan:
		return tunnel.FlowBased
	case *netlink.Geneve:
		return tunnel.FlowBased
	case *netlink.Gretap:
		return tunnel.FlowBased
	}
	return false
}

// CheckIPsec fails if a program would skip some encryption in the calling thread's network namespace.
func CheckIPsec() error {
	if policies, _ := netlink.XfrmPolicyList(netlink.FAMILY_ALL); len(policies) > 0 { // an error means a kernel with no IPsec
		return errors.New("this network namespace has IPsec policies, which it would bypass")
	}
	return nil
}
