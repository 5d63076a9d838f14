package nat

import (
	"encoding/binary"
	"io"
	"net/netip"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/ringbuf"

	"gameserver.relay/relay/internal/forward/tc"
	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/wire/packet"
)

// Uses say what an edge's program does with the segments of a port that have no entry.
type Uses uint32

// The uses, as in bpf/edge.h.
const (
	Public  Uses = 1 << iota // a SYN to the port is an Event
	Resumes                  // so is any other segment
)

// Edge is the program that forwards TCP, and its table. It does nothing until it has a lease.
type Edge struct {
	Table

	objects struct {
		Program  *ebpf.Program  `ebpf:"relay_tcp"`
		Entries  *ebpf.Map      `ebpf:"translations"`
		Ports    *ebpf.Map      `ebpf:"ports"`
		Agents   *ebpf.Map      `ebpf:"agents"`
		Local    *ebpf.Map      `ebpf:"local_routes"`
		Events   *ebpf.Map      `ebpf:"events"`
		LeaseEnd *ebpf.Variable `ebpf:"lease_end"`
		Lost     *ebpf.Variable `ebpf:"lost_segments"`
	}
	ring   *ringbuf.Reader
	record ringbuf.Record
}

// Event is a segment that the program has seen.
type Event struct {
	packet.Segment

	// Translated says that the segment has gone on, and has ended a handshake or is a FIN or a reset.
	// Otherwise it has no entry, and has been dropped.
	Translated bool
	// Whole says that the segment has its data, and is undamaged. Otherwise only its header is known.
	Whole bool
}

// eventHeader is struct event of bpf/edge.h, up to its segment.
type eventHeader struct {
	Tuple      bpfTuple
	Translated bool
	TOS        uint8
	Whole      bool
	_          [5]byte
}

// Tuple is the segment's.
func (e *Event) Tuple() Tuple { return Tuple{route.TCP, e.Source, e.Destination} }

// LoadEdge loads the program, with room for so many connections.
func LoadEdge(connections int, dscp route.DSCP, ephemeral route.PortRange) (_ *Edge, err error) {
	e := &Edge{}
	keepTOS, setTOS := dscp.TOS()
	err = load(&e.objects, 2*connections, nil, map[string]any{
		bpfVarKeepTos: keepTOS, bpfVarSetTos: setTOS, bpfVarFirstEphemeral: ephemeral.First, bpfVarLastEphemeral: ephemeral.Last,
	})
	if err != nil {
		return nil, err
	}
	if e.Table, err = newTable(e.objects.Entries); err == nil {
		e.ring, err = ringbuf.NewReader(e.objects.Events)
	}
	if err != nil {
		e.Close()
		return nil, err
	}
	e.ring.SetDeadline(time.Now()) // so that it never waits
	return e, nil
}

// Program is for attaching to the ingress of interfaces.
func (e *Edge) Program() *ebpf.Program { return e.objects.Program }

// SetUses replaces a port's uses.
func (e *Edge) SetUses(port uint16, uses Uses) error {
	return e.objects.Ports.Put(uint32(port), &bpfPort{Uses: uint32(uses)})
}

// SetAgent says whether an address is an agent's. A segment from one that has no entry is dropped, unless a socket wants it.
func (e *Edge) SetAgent(address netip.AddrPort, isAgent bool) error {
	key := bpfTuple{Version: version(address)}
	if key.Src, key.Sport = tc.NetworkOrder(address); isAgent {
		return e.objects.Agents.Put(&key, uint8(1))
	}
	return e.objects.Agents.Delete(&key)
}

// SetLocal says whether a network is the host's own. The program leaves segments for any other alone.
func (e *Edge) SetLocal(network netip.Prefix, local bool) error {
	address := netip.AddrPortFrom(network.Addr(), 0)
	key := bpfPrefix{Bits: 32 + uint32(network.Bits()), Version: uint32(version(address))}
	if key.Address, _ = tc.NetworkOrder(address); local {
		return e.objects.Local.Put(&key, uint8(1))
	}
	return e.objects.Local.Delete(&key)
}

// Lease has the program make Events until a time on the loops' clock. It goes on translating for two more minutes.
func (e *Edge) Lease(until time.Duration) error {
	return e.objects.LeaseEnd.Set(uint64(until - e.boot))
}

// Lost is how many segments were dropped with no Event, since too many came.
func (e *Edge) Lost() (n uint64) {
	_ = e.objects.Lost.Get(&n) // its size is right
	return n
}

// EventsFD is readable while there are Events.
func (e *Edge) EventsFD() int { return e.objects.Events.FD() }

// NextEvent returns false if there is none.
func (e *Edge) NextEvent() (Event, bool) {
	for e.ring.AvailableBytes() > 0 && e.ring.ReadInto(&e.record) == nil {
		var raw eventHeader
		n, err := binary.Decode(e.record.RawSample, binary.NativeEndian, &raw)
		if err != nil {
			continue
		}
		ip := raw.Tuple.decode().IP()
		ip.TOS = raw.TOS
		if segment, intact, err := packet.ParseSegment(ip, e.record.RawSample[n:]); err == nil {
			return Event{segment, raw.Translated, raw.Whole && intact}, true
		}
	}
	return Event{}, false
}

// Close leaves the program on the interfaces that it is attached to.
func (e *Edge) Close() {
	if e.ring != nil {
		_ = e.ring.Close()
	}
	for _, c := range []io.Closer{e.objects.Program, e.objects.Entries, e.objects.Ports, e.objects.Agents, e.objects.Local, e.objects.Events} {
		_ = c.Close()
	}
}
