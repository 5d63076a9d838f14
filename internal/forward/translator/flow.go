package translator

import (
	"net/netip"
	"slices"
	"time"

	"gameserver.relay/relay/internal/forward/loop"
	"gameserver.relay/relay/internal/forward/nat"
	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/wire/encap"
)

// maxFormerEdges is how many edges that a flow has left it can return to with no new request.
const maxFormerEdges = 3

// flowKey identifies a flow whichever edge it comes through.
type flowKey struct {
	protocol route.Protocol
	player   netip.AddrPort
	gamePort uint16
}

// flow is a UDP session or a TCP connection. It has an entry for the game's replies, and one for each of its edges.
type flow struct {
	translator *Translator
	flowKey
	seenAs netip.AddrPort // the player, to the game
	game   netip.AddrPort

	edge    netip.AddrPort   // that replies go to
	former  []netip.AddrPort // oldest first
	movedAt time.Duration

	direct    []netip.AddrPort // those of its edges that have asked to leave the header out
	resumable bool
	lifetime  time.Duration // 0 until an edge has said

	newest    encap.Header // of a UDP flow
	request   uint32       // the ID of the last one that moved or made a connection
	lastHeard time.Duration
	ended     bool // a connection, whose entries stay for its last segments
	timer     loop.Timer
}

func (f *flow) fromEdge(edge netip.AddrPort) nat.Tuple {
	return f.translator.fromEdge(f.protocol, edge, f.game.Addr())
}

func (t *Translator) fromEdge(protocol route.Protocol, edge netip.AddrPort, pod netip.Addr) nat.Tuple {
	return nat.Tuple{Protocol: protocol, Source: edge, Destination: netip.AddrPortFrom(pod, t.options.Port)}
}

func (f *flow) isDirect(edge netip.AddrPort) bool {
	return f.protocol == route.TCP || slices.Contains(f.direct, edge)
}

func (f *flow) fromGame() nat.Tuple {
	return nat.Tuple{Protocol: f.protocol, Source: f.game, Destination: f.seenAs}
}

// open makes a flow, and returns nil if it can't be translated.
func (t *Translator) open(key flowKey, pod netip.Addr, edge netip.AddrPort, configure func(*flow)) *flow {
	f := &flow{translator: t, flowKey: key, game: netip.AddrPortFrom(pod, key.gamePort), lastHeard: t.loop.Now()}
	configure(f)
	err := t.chooseAddress(f)
	if err == nil {
		t.add(f)
		if err = f.moveTo(edge); err != nil {
			f.remove()
		}
	}
	if err != nil {
		t.NoteRefusal(err)
		return nil
	}
	t.loop.Schedule(&f.timer, t.loop.Now()+min(time.Second, t.options.UnansweredTimeout), f)
	return f
}

func (t *Translator) add(f *flow) {
	t.flows[f.flowKey], t.byTuple[f.fromGame()] = f, f
	f.count(1)
}

func (f *flow) count(n int64) {
	if f.translator.live.Add(n); f.protocol == route.TCP {
		f.translator.liveTCP.Add(n)
	}
}

// moveTo has replies go to an edge, and writes the flow's settings to its entries.
func (f *flow) moveTo(edge netip.AddrPort) error {
	t := f.translator
	out, flags, err := t.routeBack(f, edge)
	if err != nil {
		return err
	}
	if f.resumable {
		flags |= nat.Resumable
	}
	t.evictFrom(f.fromEdge(edge), f)
	fromPlayer, toPlayer := f.read()
	in := nat.Entry{Rewrite: f.fromGame().Reverse(), Flags: flags &^ nat.Reroute, State: fromPlayer}
	if !f.isDirect(edge) {
		in.Flags |= nat.HeadersOnly
	}
	if err := f.put(f.fromEdge(edge), &in); err != nil {
		return err
	}
	t.byTuple[f.fromEdge(edge)] = f
	if edge != f.edge {
		f.former = without(f.former, edge)
		f.leave(&in)
		f.edge, f.movedAt = edge, t.loop.Now()
	}
	back := nat.Entry{Rewrite: f.fromEdge(edge).Reverse(), Out: out, Flags: flags | nat.ToPlayer, Player: f.player, Lifetime: f.lifetime, State: toPlayer}
	return f.put(f.fromGame(), &back)
}

// leave makes the flow's edge a former one. Its datagrams then come to the agent, which moves the flow back. Its segments
// are still translated, since the Pod would otherwise answer them with a reset, and that edge would pass it to the player.
func (f *flow) leave(in *nat.Entry) {
	if !f.edge.IsValid() {
		return
	}
	if f.protocol == route.UDP {
		if in.Flags |= nat.HeadersOnly; f.isDirect(f.edge) {
			in.Flags |= nat.WasDirect
		}
		_ = f.translator.table.Put(f.fromEdge(f.edge), in) // replacing an entry needs no room
	}
	if f.former = append(f.former, f.edge); len(f.former) > maxFormerEdges {
		f.forgetEdge(f.former[0])
	}
}

// evictFrom frees an edge's address and port, which that edge has given to a new flow.
func (t *Translator) evictFrom(match nat.Tuple, except *flow) {
	switch old := t.byTuple[match]; {
	case old == nil || old == except:
	case old.edge == match.Source:
		old.remove()
	default:
		old.forgetEdge(match.Source)
	}
}

func (f *flow) forgetEdge(edge netip.AddrPort) {
	f.former, f.direct = without(f.former, edge), without(f.direct, edge)
	f.translator.table.Delete(f.fromEdge(edge))
	delete(f.translator.byTuple, f.fromEdge(edge))
}

func without(edges []netip.AddrPort, edge netip.AddrPort) []netip.AddrPort {
	return slices.DeleteFunc(edges, func(a netip.AddrPort) bool { return a == edge })
}

// read returns what the kernel has seen in each direction, which is nothing while the flow has no entries.
func (f *flow) read() (fromPlayer, toPlayer nat.State) {
	in, _ := f.translator.table.Get(f.fromEdge(f.edge))
	back, _ := f.translator.table.Get(f.fromGame())
	return in.State, back.State
}

func (f *flow) remove() {
	t := f.translator
	t.loop.Cancel(&f.timer)
	t.table.Delete(f.fromGame())
	for _, edge := range append(slices.Clone(f.former), f.edge) {
		f.forgetEdge(edge)
	}
	f.unlist()
}

func (f *flow) unlist() {
	t := f.translator
	delete(t.flows, f.flowKey)
	delete(t.byTuple, f.fromGame())
	delete(t.byTuple, f.fromEdge(f.edge))
	f.setEnded(true)
}

func (f *flow) setEnded(ended bool) {
	switch {
	case ended && !f.ended:
		f.count(-1)
	case !ended && f.ended:
		f.count(1)
	}
	f.ended = ended
}

// Expire removes the flow if it has been silent for long enough.
func (f *flow) Expire(now time.Duration) {
	fromPlayer, toPlayer := f.read()
	last := max(f.lastHeard, fromPlayer.LastSeen, toPlayer.LastSeen)
	timeout, check := f.timeouts(&fromPlayer, &toPlayer)
	for len(f.former) > 0 && now > f.movedAt+timeout { // they have forgotten it too, and their addresses may go to other Pods
		f.forgetEdge(f.former[0])
	}
	if now < last+timeout {
		f.translator.loop.Schedule(&f.timer, min(last+timeout, now+check), f)
		return
	}
	f.resetGame()
	f.remove()
}

// timeouts returns the silence that ends the flow, and the longest time until it is looked at again.
func (f *flow) timeouts(fromPlayer, toPlayer *nat.State) (timeout, check time.Duration) {
	switch o := &f.translator.options; {
	case f.protocol == route.TCP:
		return f.connectionTimeout(fromPlayer, toPlayer), connectionCheck
	case f.lifetime != 0:
		timeout = f.lifetime
	case toPlayer.LastSeen == nat.Never:
		timeout = min(o.UnansweredTimeout, o.IdleTimeout)
	default:
		timeout = o.IdleTimeout
	}
	return timeout, timeout
}
