package tc

import (
	"errors"
	"fmt"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// A filter on a clsact qdisc holds its program and that program's maps, so unlike a TCX link it goes on
// when its process has died, and needs no file system to be pinned in. All that is here acts in the
// calling thread's network namespace, and can wait for the RTNL lock, which the whole node shares.

// priority identifies our filters. Of several, the newest runs first.
const priority = 9359

// Hook is where on an interface a filter runs.
type Hook uint32

// The hooks.
const (
	Ingress Hook = netlink.HANDLE_MIN_INGRESS
	Egress  Hook = netlink.HANDLE_MIN_EGRESS
)

// Filter is one of our filters.
type Filter struct {
	Link   netlink.Link
	Hook   Hook
	Handle uint32 // tells it from others on its hook
	Name   string

	Program ebpf.ProgramID // of a listed filter
}

// Attach adds the filter, or in one step replaces the program of the one that has its handle.
func (f Filter) Attach(program *ebpf.Program) error {
	err := netlink.QdiscAdd(clsact(f.Link))
	if err == nil || errors.Is(err, unix.EEXIST) {
		err = netlink.FilterReplace(f.netlink(program.FD()))
	}
	if err != nil {
		return fmt.Errorf("attach to interface %s: %w", f.Link.Attrs().Name, err)
	}
	return nil
}

// Detach removes the filter, and the qdisc too if it was the last. Either may have gone with its interface.
func (f Filter) Detach() {
	_ = netlink.FilterDel(f.netlink(-1))
	for _, hook := range []Hook{Ingress, Egress} {
		if others, err := netlink.FilterList(f.Link, uint32(hook)); err != nil || len(others) > 0 {
			return
		}
	}
	_ = netlink.QdiscDel(clsact(f.Link))
}

// Filters lists those of ours on an interface whose names have a prefix, whichever process attached them.
func Filters(link netlink.Link, prefix string) (found []Filter) {
	for _, hook := range []Hook{Ingress, Egress} {
		all, _ := netlink.FilterList(link, uint32(hook)) // it fails if the interface has gone
		for _, f := range all {
			if f, ok := f.(*netlink.BpfFilter); ok && f.Priority == priority && strings.HasPrefix(f.Name, prefix) {
				found = append(found, Filter{link, hook, f.Handle, f.Name, ebpf.ProgramID(f.Id)})
			}
		}
	}
	return found
}

func (f Filter) netlink(program int) *netlink.BpfFilter {
	return &netlink.BpfFilter{
		FilterAttrs: netlink.FilterAttrs{LinkIndex: f.Link.Attrs().Index, Parent: uint32(f.Hook), Handle: f.Handle, Priority: priority, Protocol: unix.ETH_P_ALL},
		Fd:          program, Name: f.Name, DirectAction: true,
	}
}

func clsact(link netlink.Link) netlink.Qdisc {
	return &netlink.Clsact{QdiscAttrs: netlink.QdiscAttrs{LinkIndex: link.Attrs().Index, Handle: netlink.MakeHandle(0xffff, 0), Parent: netlink.HANDLE_CLSACT}}
}
