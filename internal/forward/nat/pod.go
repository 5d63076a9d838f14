package nat

import (
	"cmp"
	"errors"
	"net"
	"slices"
	"sync"

	"github.com/cilium/ebpf"
	"github.com/vishvananda/netlink"

	"gameserver.relay/relay/internal/forward/tc"
)

const (
	// podFilter names the filters in a Pod. Its number is the version of the table's layout.
	podFilterPrefix = "relay-agent-"
	podFilter       = podFilterPrefix + "1"
	podHandle       = 1

	// podEntries are for 4,000 flows. The kernel takes 16 bytes for each up front, and the rest on use.
	podEntries = 8192
)

var spec = sync.OnceValues(loadBpf)

// Pod is the programs and the table in one network namespace. They stay there until Detach, even without a process.
type Pod struct {
	Table
	Links []int // the interfaces on which it translates, besides loopback
}

// AttachPod puts the programs on the interfaces of the calling thread's network namespace. If an earlier
// process has left some there, it replaces them and keeps their table, so no packet goes untranslated.
func AttachPod() (_ *Pod, err error) {
	links, err := podLinks()
	if err != nil {
		return nil, err
	}
	var objects struct {
		In      *ebpf.Program `ebpf:"relay_pod_in"`
		Out     *ebpf.Program `ebpf:"relay_pod_out"`
		Entries *ebpf.Map     `ebpf:"translations"`
	}
	inherited, err := inheritedMaps(links)
	if err == nil {
		err = load(&objects, podEntries, inherited, nil)
	}
	for _, m := range inherited {
		_ = m.Close()
	}
	if err != nil {
		return nil, err
	}
	defer objects.In.Close()  //nolint:errcheck // the filters hold the programs
	defer objects.Out.Close() //nolint:errcheck // likewise
	p := &Pod{}
	p.Table, err = newTable(objects.Entries)
	for _, link := range links {
		err = errors.Join(err, tc.Filter{Link: link, Hook: tc.Egress, Handle: podHandle, Name: podFilter}.Attach(objects.Out))
		if !isLoopback(link) {
			err = errors.Join(err, tc.Filter{Link: link, Hook: tc.Ingress, Handle: podHandle, Name: podFilter}.Attach(objects.In))
			p.Links = append(p.Links, link.Attrs().Index)
		}
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Close leaves the programs in place.
func (p *Pod) Close() { _ = p.entries.Close() }

// DetachPod removes any process's programs from the calling thread's network namespace.
func DetachPod() {
	links, _ := netlink.LinkList() // with no list there is nothing to go by
	for _, link := range links {
		for _, f := range tc.Filters(link, podFilterPrefix) {
			f.Detach()
		}
	}
}

func podLinks() ([]netlink.Link, error) {
	links, err := netlink.LinkList()
	if err = cmp.Or(err, tc.CheckIPsec()); err != nil {
		return nil, err
	}
	links = slices.DeleteFunc(links, func(link netlink.Link) bool {
		return link.Attrs().Flags&net.FlagUp == 0 || !isLoopback(link) && tc.CheckLink(link) != nil
	})
	if !slices.ContainsFunc(links, func(link netlink.Link) bool { return !isLoopback(link) }) {
		return nil, errors.New("the Pod has no plain Ethernet interface")
	}
	return links, nil
}

func isLoopback(link netlink.Link) bool { return link.Attrs().Flags&net.FlagLoopback != 0 }

// inheritedMaps returns the state of an attached program, if there is one, by name.
func inheritedMaps(links []netlink.Link) (map[string]*ebpf.Map, error) {
	var filters []tc.Filter
	for _, link := range links {
		filters = append(filters, tc.Filters(link, podFilterPrefix)...)
	}
	i := slices.IndexFunc(filters, func(f tc.Filter) bool { return f.Name == podFilter })
	if i < 0 {
		return nil, nil
	}
	program, err := ebpf.NewProgramFromID(filters[i].Program)
	if err != nil {
		return nil, tc.Explain("open the last agent's program", err)
	}
	defer program.Close() //nolint:errcheck // it is only read
	info, err := program.Info()
	if err != nil {
		return nil, err
	}
	ids, _ := info.MapIDs()
	inherited := map[string]*ebpf.Map{}
	for _, id := range ids {
		m, err := ebpf.NewMapFromID(id)
		if err != nil {
			return inherited, err
		}
		if info, err := m.Info(); err == nil && (info.Name == bpfMapTranslations || info.Name == bpfMapFragments) {
			inherited[info.Name] = m
		} else {
			_ = m.Close()
		}
	}
	return inherited, nil
}

// load loads the programs and maps that objects has fields for, and whatever those need.
func load(objects any, entries int, inherited map[string]*ebpf.Map, constants map[string]any) error {
	shared, err := spec()
	if err != nil {
		return err
	}
	s := shared.Copy()
	s.Maps[bpfMapTranslations].MaxEntries = uint32(entries)
	for name, value := range constants {
		if err := s.Variables[name].Set(value); err != nil {
			return err
		}
	}
	if err := s.LoadAndAssign(objects, &ebpf.CollectionOptions{MapReplacements: inherited}); err != nil {
		return tc.Explain("load the program", err)
	}
	return nil
}
