// Package nat translates addresses in the kernel, with tc programs and a table that Go fills.
//
// In a game's Pod, the programs swap an edge's address for the player's (pod.go).
// On an edge, one forwards TCP connections packet by packet (edge.go).
package nat

import (
	"net/netip"
	"time"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/loop"
	"gameserver.relay/relay/internal/forward/tc"
	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/wire/packet"
)

//go:generate ../../../scripts/bpf

// Tuple is the addresses of a packet, which must be of one family.
type Tuple struct {
	Protocol            route.Protocol
	Source, Destination netip.AddrPort
}

// Reverse is the tuple of a reply.
func (t Tuple) Reverse() Tuple { return Tuple{t.Protocol, t.Destination, t.Source} }

// IP is the header of a packet with this tuple.
func (t Tuple) IP() packet.IP { return packet.IP{Source: t.Source, Destination: t.Destination} }

// Flags are the options of an Entry.
type Flags uint16

// The flags, as in bpf/table.h.
const (
	ToPlayer    Flags = 1 << iota
	Reroute           // the packet needs another next hop, even if it is on its way out of the right interface
	HeadersOnly       // the edge's datagrams have headers, and so go to the agent's socket
	Resumable         // see encap.Message
	WasDirect         // only Go reads it: a former edge, whose entry has HeadersOnly, may still leave the header out
)

// handshakeDone is HANDSHAKE_DONE of bpf/table.h.
const handshakeDone = 0x100

// Entry translates one direction of a flow.
type Entry struct {
	Rewrite Tuple
	In      int // the interface that packets must arrive on, unless it is 0
	Out     int // the interface that they leave by, or 0 if they stay on this host
	Flags   Flags
	MSS     uint16 // the most that a SYN may offer, unless it is 0

	// The program doesn't read these. They are for an agent that takes the table over.
	Player   netip.AddrPort
	Lifetime time.Duration

	State
}

// State is what the program has seen of one direction.
type State struct {
	LastSeen time.Duration // on the loops' clock; far in the past if it has seen nothing

	// These are for TCP.
	Flags         packet.Flags // SYN and FIN if there ever was one, and RST if the last segment was one
	ISN, Ack      uint32
	Next          uint32 // on an edge: the sequence number after the highest that was sent
	HandshakeDone bool   // on an edge: the sender has acknowledged the other side's SYN

	// An edge's program counts these from zero, whatever Put is given.
	Sent, Acknowledged      int64 // bytes, by the server; a FIN counts as one that is acknowledged
	Segments, Repeats, Gaps uint64
	RTT                     time.Duration // from the edge to the sender and back
}

// Never is the LastSeen of an entry that has translated nothing.
const Never = -100 * 365 * 24 * time.Hour

// Table is a program's entries, by the tuple that they match. Each method makes a system call that doesn't block.
type Table struct {
	entries *ebpf.Map
	boot    time.Duration // on the loops' clock
}

func newTable(entries *ebpf.Map) (Table, error) {
	boot, err := tc.BootTime()
	return Table{entries, loop.At(boot)}, err
}

// Put adds or replaces an entry, in one step. It fails if the table is full.
func (t *Table) Put(match Tuple, e *Entry) error {
	now := time.Now()
	v := bpfEntry{
		Rewrite: e.Rewrite.encode(), InIfindex: uint32(e.In), OutIfindex: uint32(e.Out), Flags: uint16(e.Flags), Mss: e.MSS,
		Clock:         uint32(now.UnixMilli() - (loop.At(now) - t.boot).Milliseconds()),
		PlayerVersion: version(e.Player), Lifetime: uint32(e.Lifetime.Milliseconds()),
		Seen: uint32(e.State.Flags), Isn: e.ISN, Ack: e.Ack, Next: e.Next,
	}
	v.Player, v.PlayerPort = tc.NetworkOrder(e.Player)
	if e.LastSeen != 0 && e.LastSeen != Never {
		v.LastSeen = uint64(e.LastSeen - t.boot)
	}
	if e.HandshakeDone {
		v.Seen |= handshakeDone
	}
	return t.entries.Put(new(match.encode()), &v)
}

// Get returns an entry, if there is one.
func (t *Table) Get(match Tuple) (Entry, bool) {
	var v bpfEntry
	found := t.entries.Lookup(new(match.encode()), &v) == nil
	return t.decode(&v), found
}

// Delete removes an entry, if there is one.
func (t *Table) Delete(match Tuple) { _ = t.entries.Delete(new(match.encode())) }

// All returns every entry.
func (t *Table) All() (map[Tuple]Entry, error) {
	var (
		k   bpfTuple
		v   bpfEntry
		all = map[Tuple]Entry{}
	)
	i := t.entries.Iterate()
	for i.Next(&k, &v) {
		all[k.decode()] = t.decode(&v)
	}
	return all, i.Err()
}

func (t *Table) decode(v *bpfEntry) Entry {
	e := Entry{
		Rewrite: v.Rewrite.decode(), In: int(v.InIfindex), Out: int(v.OutIfindex), Flags: Flags(v.Flags), MSS: v.Mss,
		Player: tc.AddrPort(v.Player, v.PlayerPort, v.PlayerVersion == 4), Lifetime: time.Duration(v.Lifetime) * time.Millisecond,
		State: State{
			LastSeen: Never, Flags: packet.Flags(v.Seen), ISN: v.Isn, Ack: v.Ack, Next: v.Next, HandshakeDone: v.Seen&handshakeDone != 0,
			Sent: int64(v.Sent.Bytes), Acknowledged: int64(v.Acknowledged.Bytes),
			Segments: uint64(v.Segments), Repeats: uint64(v.Repeats), Gaps: uint64(v.Gaps), RTT: time.Duration(v.Rtt) * time.Microsecond,
		},
	}
	if v.LastSeen != 0 {
		e.LastSeen = t.boot + time.Duration(v.LastSeen)
	}
	return e
}

func version(a netip.AddrPort) uint16 {
	if a.Addr().Is4() {
		return 4
	}
	return 6
}

func (t Tuple) encode() bpfTuple {
	k := bpfTuple{Version: version(t.Source), Protocol: unix.IPPROTO_UDP}
	if t.Protocol == route.TCP {
		k.Protocol = unix.IPPROTO_TCP
	}
	k.Src, k.Sport = tc.NetworkOrder(t.Source)
	k.Dst, k.Dport = tc.NetworkOrder(t.Destination)
	return k
}

func (k *bpfTuple) decode() Tuple {
	t := Tuple{route.UDP, tc.AddrPort(k.Src, k.Sport, k.Version == 4), tc.AddrPort(k.Dst, k.Dport, k.Version == 4)}
	if k.Protocol == unix.IPPROTO_TCP {
		t.Protocol = route.TCP
	}
	return t
}
