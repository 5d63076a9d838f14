package offload

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// hop is how datagrams leave for a peer. They are expected back the same way.
type hop struct {
	ifindex, mtu uint32
	source       netip.Addr
}

// network answers for the routing table, and attaches the program to the
// interfaces that sessions turn out to use, and to no others.
type network struct {
	netlink  *netlink.Handle
	program  *program
	log      *slog.Logger
	links    map[int]netlink.Link // until something changes
	attached map[int]io.Closer
}

func newNetwork(p *program, log *slog.Logger) (*network, error) {
	// A redirect would skip the encryption. An error here means a kernel with no IPsec.
	if policies, _ := netlink.XfrmPolicyList(netlink.FAMILY_ALL); len(policies) > 0 {
		return nil, errors.New("this network namespace has IPsec policies, which it would bypass")
	}
	h, err := netlink.NewHandle(unix.NETLINK_ROUTE)
	if err != nil {
		return nil, fmt.Errorf("open a netlink socket: %w", err)
	}
	return &network{netlink: h, program: p, log: log, links: map[int]netlink.Link{}, attached: map[int]io.Closer{}}, nil
}

// hop finds the way to peer, from source if that is valid, or says why the program can't use it.
func (n *network) hop(peer, source netip.Addr) (hop, error) {
	routes, err := n.netlink.RouteGetWithOptions(peer.AsSlice(), &netlink.RouteGetOptions{SrcAddr: source.AsSlice()})
	if err != nil || len(routes) == 0 {
		return hop{}, errors.New("there is no route to a peer")
	}
	r := &routes[0]
	switch {
	case r.Type != unix.RTN_UNICAST:
		return hop{}, errors.New("a peer is not another host")
	case r.Encap != nil:
		return hop{}, errors.New("the route to a peer has an encapsulation")
	}
	device, err := n.link(r.LinkIndex)
	if err != nil {
		return hop{}, err
	}
	link := device.Attrs()
	if link.EncapType != "ether" || flowBased(device) {
		return hop{}, fmt.Errorf("interface %s is not plain Ethernet", link.Name)
	}
	if err := n.attach(link); err != nil {
		return hop{}, err
	}
	if !source.IsValid() {
		source, _ = netip.AddrFromSlice(r.Src)
	}
	return hop{ifindex: uint32(link.Index), mtu: uint32(min(link.MTU, cmp.Or(r.MTU, link.MTU))), source: source.Unmap()}, nil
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

func (n *network) link(ifindex int) (netlink.Link, error) {
	if n.links[ifindex] == nil {
		link, err := n.netlink.LinkByIndex(ifindex)
		if err != nil {
			return nil, fmt.Errorf("read an interface: %w", err)
		}
		n.links[ifindex] = link
	}
	return n.links[ifindex], nil
}

func (n *network) attach(link *netlink.LinkAttrs) error {
	if n.attached[link.Index] != nil {
		return nil
	}
	attachment, err := n.program.attach(link.Index)
	if err != nil {
		return fmt.Errorf("attach to interface %s: %w", link.Name, err)
	}
	n.attached[link.Index] = attachment
	n.log.Info("offload attached", "interface", link.Name)
	return nil
}

// heed forgets what a change has outdated, and lets go of an interface that is gone.
func (n *network) heed(c change) {
	if c.all {
		clear(n.links)
	}
	delete(n.links, c.ifindex)
	if attachment := n.attached[c.ifindex]; c.gone && attachment != nil {
		_ = attachment.Close()
		delete(n.attached, c.ifindex)
	}
}

func (n *network) close() {
	for _, attachment := range n.attached {
		_ = attachment.Close()
	}
	n.netlink.Close()
}
