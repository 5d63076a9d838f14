package offload

import (
	"fmt"
	"net/netip"
	"syscall"
	"time"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

const retryPause = 50 * time.Millisecond

// change is news of the host's network, after which some sessions may have another way to go.
type change struct {
	prefix  netip.Prefix // of a route or rule that came or went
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

// watch sends what s hears, until stop is closed and then s.
func watch(s *nl.NetlinkSocket, changes chan<- change, stop <-chan struct{}) {
	defer close(changes)
	for {
		messages, _, err := s.Receive()
		if err != nil { // such as ENOBUFS, when news has been lost
			select {
			case <-stop:
				return
			case <-time.After(retryPause):
				changes <- change{all: true}
			}
		}
		for _, m := range messages {
			changes <- changeIn(m)
		}
	}
}

func changeIn(m syscall.NetlinkMessage) change {
	if m.Header.Type == unix.RTM_NEWLINK || m.Header.Type == unix.RTM_DELLINK {
		// A bridge announces the loss of a port in the same way, under its own family.
		link := nl.DeserializeIfInfomsg(m.Data)
		return change{ifindex: int(link.Index), gone: m.Header.Type == unix.RTM_DELLINK && link.Family == unix.AF_UNSPEC}
	}
	// A rule is laid out like a route. Some network plugins add both for every pod.
	header := nl.DeserializeRtMsg(m.Data)
	isRule := m.Header.Type == unix.RTM_NEWRULE || m.Header.Type == unix.RTM_DELRULE
	if isRule && header.Flags&unix.FIB_RULE_INVERT != 0 {
		return change{all: true}
	}
	attributes, _ := nl.ParseRouteAttr(m.Data[unix.SizeofRtMsg:])
	for _, a := range attributes {
		addr, _ := netip.AddrFromSlice(a.Value)
		switch a.Attr.Type {
		case unix.RTA_DST:
			return change{prefix: netip.PrefixFrom(addr, int(header.Dst_len))}
		case unix.RTA_SRC:
			return change{prefix: netip.PrefixFrom(addr, int(header.Src_len))}
		}
	}
	return change{all: true}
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
