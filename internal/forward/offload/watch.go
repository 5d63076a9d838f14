package offload

import (
	"errors"
	"fmt"
	"net/netip"
	"syscall"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// change is news of the host's network, after which some sessions may have another way to go.
type change struct {
	prefix  netip.Prefix // of a route that came or went
	ifindex int          // of an interface that changed
	gone    bool
	all     bool
}

func subscribe() (*nl.NetlinkSocket, error) {
	s, err := nl.Subscribe(unix.NETLINK_ROUTE, unix.RTNLGRP_LINK,
		unix.RTNLGRP_IPV4_ROUTE, unix.RTNLGRP_IPV6_ROUTE, unix.RTNLGRP_IPV4_RULE, unix.RTNLGRP_IPV6_RULE)
	if err != nil {
		return nil, fmt.Errorf("watch the routing table: %w", err)
	}
	return s, nil
}

// watch sends what s hears, until s is closed. Then it closes the channel.
func watch(s *nl.NetlinkSocket, changes chan<- change) {
	defer close(changes)
	for {
		messages, _, err := s.Receive()
		switch {
		case errors.Is(err, unix.ENOBUFS): // some news was lost
			changes <- change{all: true}
		case err != nil:
			return
		}
		for _, m := range messages {
			changes <- changeIn(m)
		}
	}
}

func changeIn(m syscall.NetlinkMessage) change {
	switch m.Header.Type {
	case unix.RTM_NEWLINK, unix.RTM_DELLINK:
		// A bridge announces the loss of a port in the same way, under its own family.
		link := nl.DeserializeIfInfomsg(m.Data)
		return change{ifindex: int(link.Index), gone: m.Header.Type == unix.RTM_DELLINK && link.Family == unix.AF_UNSPEC}
	case unix.RTM_NEWROUTE, unix.RTM_DELROUTE:
		attributes, _ := syscall.ParseNetlinkRouteAttr(&m)
		for _, a := range attributes {
			if addr, ok := netip.AddrFromSlice(a.Value); ok && a.Attr.Type == unix.RTA_DST {
				return change{prefix: netip.PrefixFrom(addr, int(nl.DeserializeRtMsg(m.Data).Dst_len))}
			}
		}
	}
	return change{all: true} // a default route, or a rule
}

// concerns reports whether the change may matter to f.
func (c change) concerns(f *Flow) bool {
	if c.ifindex == 0 {
		s := &f.session
		return c.all || c.prefix.Contains(s.Player.Addr()) || c.prefix.Contains(s.Server.Addr()) ||
			c.prefix.Contains(s.Public.Addr()) || c.prefix.Contains(f.source)
	}
	ways := f.ways.Load()
	if ways == nil {
		return false
	}
	return ways[0].in.Load() == uint32(c.ifindex) || ways[0].out.Load() == uint32(c.ifindex)
}
