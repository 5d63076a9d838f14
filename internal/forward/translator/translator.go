// Package translator keeps the table by which a Pod's kernel swaps an edge's address for a player's.
//
// A UDP flow gets its entries with its first datagram, so the game's replies never pass through
// the agent. A datagram that still has a header is delivered through a raw socket. A TCP
// connection gets its entries before it is made. Whatever can't be translated is left to the
// caller's own sockets.
package translator

import (
	"fmt"
	"iter"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/loop"
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/nat"
	"gameserver.relay/relay/internal/forward/netns"
	"gameserver.relay/relay/internal/forward/rawip"
	"gameserver.relay/relay/internal/forward/transparent"
	"gameserver.relay/relay/internal/route"
)

// Options configure a Translator.
type Options struct {
	Namespace *netns.Namespace
	Port      uint16 // that edges send to

	// InUserspace reports whether the game knows a session of the caller's by these addresses.
	InUserspace func(transparent.Flow) bool

	// These are for flows whose edge hasn't said how long they last.
	IdleTimeout, UnansweredTimeout time.Duration
}

// Translator is one Pod's. Between Start and Stop it belongs to a loop, but for Status.
type Translator struct {
	options Options
	table   *nat.Pod
	routes  *netlink.Handle
	raw     *rawip.Sender
	loop    *loop.Loop

	flows    map[flowKey]*flow
	byTuple  map[nat.Tuple]*flow // by what each of their entries matches
	families map[gamePort]gameFamily

	live, liveTCP atomic.Int64
	lastRefusal   atomic.Pointer[error]
}

// Open attaches the programs, or takes over those of an earlier process. An error says why the Pod can't have them.
func Open(o Options) (*Translator, error) {
	t := &Translator{options: o, flows: map[flowKey]*flow{}, byTuple: map[nat.Tuple]*flow{}, families: map[gamePort]gameFamily{}}
	err := o.Namespace.Do(func() (err error) {
		if t.raw, err = rawip.Open(); err != nil {
			return err
		}
		if t.routes, err = netlink.NewHandle(unix.NETLINK_ROUTE); err != nil {
			return err
		}
		t.table, err = nat.AttachPod()
		return err
	})
	if err == nil {
		err = t.inherit()
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// Start has the flows time out on a loop.
func (t *Translator) Start(l *loop.Loop) {
	t.loop = l
	for _, f := range t.flows {
		f.lastHeard, f.movedAt = l.Now(), l.Now()
		l.Schedule(&f.timer, l.Now(), f)
	}
}

// Stop leaves the flows as they are in the kernel.
func (t *Translator) Stop() {
	for _, f := range t.flows {
		t.loop.Cancel(&f.timer)
	}
}

// ResetConnections tells the game that its connections are over. It is for after Stop, if the programs are to go.
func (t *Translator) ResetConnections() {
	for _, f := range t.flows {
		f.resetGame()
	}
}

// Close closes the descriptors, and leaves the programs in place.
func (t *Translator) Close() {
	if t.table != nil {
		t.table.Close()
	}
	if t.routes != nil {
		t.routes.Close()
	}
	if t.raw != nil {
		t.raw.Close()
	}
}

// Has reports whether the game knows a translated flow by these addresses. It is for any goroutine.
// A connection that was never made doesn't count, since its edge may be trying again with a header.
func (t *Translator) Has(f transparent.Flow) bool {
	toPlayer, found := t.table.Get(nat.Tuple{Protocol: f.Protocol, Source: f.Game, Destination: f.Player})
	return found && (f.Protocol == route.UDP || toPlayer.LastSeen != nat.Never)
}

// NoteRefusal records why a flow stays in userspace, for Status.
func (t *Translator) NoteRefusal(why error) { t.lastRefusal.Store(&why) }

// Status is what a Translator has.
type Status struct {
	Sessions    int64 // UDP flows and open connections
	Connections int64 // of those
	LastRefusal error // why the last flow that wasn't translated wasn't
}

// Status is for any goroutine.
func (t *Translator) Status() Status {
	s := Status{Sessions: t.live.Load(), Connections: t.liveTCP.Load()}
	if err := t.lastRefusal.Load(); err != nil {
		s.LastRefusal = *err
	}
	return s
}

// Sessions describes the flows for an operator. The Translator may change between steps.
func (t *Translator) Sessions(protocol route.Protocol, picks meter.Picker) iter.Seq[meter.Session] {
	return func(yield func(meter.Session) bool) {
		for _, f := range t.flows {
			if f.protocol != protocol || f.ended || !picks(f.player) {
				continue
			}
			fromPlayer, toPlayer := f.read()
			d := meter.Session{
				Address: f.player, Source: f.seenAs, Backend: f.game, Answered: toPlayer.LastSeen != nat.Never,
				Offloaded: true, Direct: f.isDirect(f.edge), Idle: max(t.loop.Now()-max(fromPlayer.LastSeen, f.lastHeard), 0),
			}
			if !yield(d) {
				return
			}
		}
	}
}

// inherit rebuilds the flows from the table, and deletes the entries that are part of none.
func (t *Translator) inherit() error {
	entries, err := t.table.All()
	if err != nil {
		return fmt.Errorf("read the last agent's table: %w", err)
	}
	for match, e := range entries {
		if e.Flags&nat.ToPlayer == 0 {
			continue
		}
		f := &flow{
			translator: t, flowKey: flowKey{match.Protocol, e.Player, match.Source.Port()}, seenAs: match.Destination, game: match.Source,
			edge: e.Rewrite.Destination, lifetime: e.Lifetime, resumable: e.Flags&nat.Resumable != 0,
		}
		in, found := entries[f.fromEdge(f.edge)]
		if !found || e.Rewrite.Source.Port() != t.options.Port || in.Rewrite != match.Reverse() {
			continue
		}
		if other := t.flows[f.flowKey]; other != nil {
			other.unlist()
		}
		if in.Flags&nat.HeadersOnly == 0 {
			f.direct = []netip.AddrPort{f.edge}
		}
		t.add(f)
		t.byTuple[f.fromEdge(f.edge)] = f
	}
	for match, e := range entries {
		switch f := t.byTuple[e.Rewrite.Reverse()]; {
		case t.byTuple[match] != nil:
		case f != nil && e.Flags&nat.ToPlayer == 0 && match == f.fromEdge(match.Source):
			f.former, t.byTuple[match] = append(f.former, match.Source), f
			if e.Flags&nat.WasDirect != 0 {
				f.direct = append(f.direct, match.Source)
			}
		default:
			t.table.Delete(match)
		}
	}
	return nil
}
