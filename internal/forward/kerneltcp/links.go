package kerneltcp

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"math/rand/v2"
	"net"
	"net/netip"
	"time"

	"github.com/cilium/ebpf"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/tc"
)

const (
	filterName = "relay-tcp"

	// An earlier process's program goes on until this one has had time to get its routes.
	firstRefresh    = 2 * time.Second
	refreshInterval = 10 * time.Second
)

// links attaches the program to each interface that has an address, or that a connection turns out to use.
//
// Each process's filters have a handle of their own, and outlive it. While it runs, it holds
// an abstract socket that is named by the handle, which tells a later one which filters to remove.
type links struct {
	netlink  *netlink.Handle
	program  *ebpf.Program
	log      *slog.Logger
	handle   uint32
	claim    io.Closer
	attached map[int]netlink.Link
	due      time.Duration // of the next refresh; 0 before the first call
}

func openLinks(program *ebpf.Program, log *slog.Logger) (_ *links, err error) {
	ls := &links{program: program, log: log, handle: 1 + rand.Uint32N(math.MaxInt32), attached: map[int]netlink.Link{}}
	if ls.claim, err = claim(ls.handle); err != nil {
		return nil, err
	}
	if ls.netlink, err = netlink.NewHandle(unix.NETLINK_ROUTE); err != nil {
		_ = ls.claim.Close()
		return nil, fmt.Errorf("open a netlink socket: %w", err)
	}
	if err := ls.attachAll(); len(ls.attached) == 0 {
		ls.close(true)
		return nil, cmp.Or(err, errors.New("no plain Ethernet interface has an address"))
	}
	return ls, nil
}

func claim(handle uint32) (io.Closer, error) {
	return net.ListenPacket("unixgram", fmt.Sprintf("@%s-%x", filterName, handle))
}

// attachAll returns the last error, and goes on with the other interfaces.
func (ls *links) attachAll() (failure error) {
	addrs, failure := ls.netlink.AddrList(nil, netlink.FAMILY_ALL)
	for _, a := range addrs {
		if a.IP.IsGlobalUnicast() {
			_, err := ls.attach(a.LinkIndex)
			failure = cmp.Or(err, failure)
		}
	}
	return failure
}

func (ls *links) attach(index int) (netlink.Link, error) {
	if link := ls.attached[index]; link != nil {
		return link, nil
	}
	link, err := ls.netlink.LinkByIndex(index)
	if err == nil {
		err = tc.CheckLink(link)
	}
	if err == nil {
		err = ls.filter(link).Attach(ls.program)
	}
	if err != nil {
		return nil, err
	}
	ls.attached[index] = link
	ls.log.Debug("TCP program attached", "interface", link.Attrs().Name)
	return link, nil
}

func (ls *links) filter(link netlink.Link) tc.Filter {
	return tc.Filter{Link: link, Hook: tc.Ingress, Handle: ls.handle, Name: filterName}
}

// hop is how segments leave for a peer.
type hop struct {
	link, mtu int
	source    netip.Addr
}

// hopTo finds the route to a peer, from source if that is valid, and sees that the program runs on its interface.
func (ls *links) hopTo(peer, source netip.Addr) (hop, error) {
	r, err := tc.Lookup(ls.netlink, peer, source)
	if err != nil {
		return hop{}, err
	}
	link, err := ls.attach(r.Link)
	if err != nil {
		return hop{}, err
	}
	return hop{r.Link, r.PathMTU(link), r.Source}, nil
}

// refresh follows the interfaces now and then, and removes the filters of processes that have ended.
func (ls *links) refresh(now time.Duration) {
	if ls.due == 0 {
		ls.due = now + firstRefresh
	}
	if now < ls.due {
		return
	}
	ls.due = now + refreshInterval
	for index := range ls.attached {
		link, err := ls.netlink.LinkByIndex(index)
		if ls.attached[index] = link; err != nil || !ls.removeOrphans(link) {
			delete(ls.attached, index)
		}
	}
	_ = ls.attachAll() // an interface without the program has its connections spliced
}

// removeOrphans reports whether our own filter is still there.
func (ls *links) removeOrphans(link netlink.Link) (attached bool) {
	for _, f := range tc.Filters(link, filterName) {
		if f.Handle == ls.handle {
			attached = true
		} else if free, err := claim(f.Handle); err == nil {
			f.Detach()
			_ = free.Close()
		}
	}
	return attached
}

func (ls *links) close(detach bool) {
	for _, link := range ls.attached {
		if detach {
			ls.removeOrphans(link)
			ls.filter(link).Detach()
		}
	}
	ls.netlink.Close()
	_ = ls.claim.Close()
}
