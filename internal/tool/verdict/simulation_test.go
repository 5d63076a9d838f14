package verdict

import (
	"math/rand/v2"
	"net/netip"
	"slices"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/forward/meter"
)

// stream is the times of datagrams, in seconds and in order.
type stream []float64

func (s stream) until(t float64) stream {
	n, _ := slices.BinarySearch(s, t)
	return s[:n]
}

// arrivals uses the edge's own arithmetic.
func (s stream) arrivals() (a meter.Arrivals) {
	for _, t := range s {
		a.Observe(1<<60 + int64(t*1e9))
	}
	return a
}

func timingOf(a meter.Arrivals) *api.Timing {
	return &api.Timing{JitterSeconds: a.Timing().Jitter.Seconds(), LongestGapSeconds: a.Timing().LongestGap.Seconds()}
}

// link is one direction of a leg.
type link struct{ loss, delay, jitter float64 }

// leg has a link towards the server, and one back.
type leg struct{ up, down link }

func (l leg) rtt() float64 { return l.up.delay + l.down.delay }

type game int

const (
	ticking       game = iota // both sides send at a fixed rate
	serverAnswers             // the server answers each datagram
	clientAnswers             // the client does
	onInput                   // clients send at random, and the server answers
	whileMoving               // clients tick while a key is held
	games
)

// world simulates a UDP game on the edges "owner", "via" and "other". Player 0 is on the first, and is the one who is judged.
type world struct {
	game    game
	tick    float64
	players int
	spread  bool // the other players are on another edge, whose leg to the server is healthy
	moved   bool

	player, hop, server leg
	oneFlow             bool    // the server's leg is impaired only for player 0's flow
	ownTick             float64 // player 0's, in ticks
	slowGame            bool    // the game's process pauses
	stalled             bool    // the owner does
	limited             float64 // the share of player 0's datagrams that the owner drops
	hostLoss            float64 // the share of all players' datagrams that the host of player 0's first edge loses
	neighbours          int     // how many of the others are on that edge, though spread
	icmp                string  // "", "blocked" or "limited"

	random *rand.Rand
}

const (
	warmUp, step, steps = 8.0, 1.0, 3
	end                 = warmUp + steps*step + 1
)

var backend = netip.MustParseAddrPort("10.0.0.1:7000")

func playerID(n int, edge string) SessionID {
	return SessionID{edge, "udp", 20000, netip.AddrPortFrom(netip.AddrFrom4([4]byte{192, 0, 2, byte(n + 1)}), 5000)}
}

func (w *world) pass(in stream, links ...link) stream {
	for _, l := range links {
		var out stream
		for _, t := range in {
			if w.random.Float64() >= l.loss {
				out = append(out, t+l.delay+(l.jitter+0.0002)*w.random.Float64())
			}
		}
		slices.Sort(out)
		in = out
	}
	return in
}

func (w *world) ticks(tick float64) (s stream) {
	for t := tick * w.random.Float64(); t < end; t += tick {
		s = append(s, t)
	}
	return s
}

func (w *world) input(tick float64) (s stream) {
	switch w.game {
	case onInput:
		for t, mean := 0.0, tick*(1+2*w.random.Float64()); t < end; t += mean * w.random.ExpFloat64() {
			s = append(s, t)
		}
	case whileMoving:
		moving, change := true, 0.0
		for _, t := range w.ticks(tick) {
			if t > change {
				moving, change = !moving, t+0.1+1.5*w.random.Float64()
			}
			if moving {
				s = append(s, t)
			}
		}
	default:
		s = w.ticks(tick)
	}
	return s
}

// pause holds datagrams back for the first 300 ms of each 700.
func pause(in stream, pauses bool) stream {
	out := slices.Clone(in)
	for i, t := range in {
		if start := 0.7 * float64(int(t/0.7)); pauses && t < start+0.3 {
			out[i] = start + 0.3
		}
	}
	return out
}

// flow is one player's datagrams, as they reach each edge.
type flow struct{ viaUp, up, forwarded, down, viaDown stream }

func (w *world) flow(n int) (f flow) {
	near := leg{link{delay: 0.0001}, link{delay: 0.0001}}
	player, hop, server, tick, limit := leg{up: link{delay: 0.03 * w.random.Float64()}}, leg{}, w.server, w.tick, link{}
	if n == 0 {
		player, hop, tick, limit = w.player, w.hop, w.tick*w.ownTick, link{loss: w.limited}
	} else if w.spread || w.oneFlow {
		server = near
	}
	stalled := w.stalled && (n == 0 || !w.spread)
	up := func(sent stream) {
		if w.hostLoss > 0 && n <= w.neighbours {
			sent = w.pass(sent, link{loss: w.hostLoss})
		}
		f.viaUp = w.pass(sent, player.up)
		f.up = w.pass(f.viaUp, hop.up)
		f.forwarded = pause(w.pass(f.up, limit), stalled)
	}
	down := func(sent stream) {
		f.down = w.pass(pause(sent, w.slowGame), server.down)
		f.viaDown = w.pass(pause(f.down, stalled), hop.down)
	}
	switch w.game {
	case clientAnswers:
		down(w.ticks(w.tick))
		up(w.pass(f.viaDown, player.down))
	case serverAnswers, onInput:
		up(w.input(tick))
		down(w.pass(f.forwarded, server.up))
	default:
		up(w.input(tick))
		down(w.ticks(w.tick))
	}
	return f
}

func (f flow) session(id SessionID, t float64) *api.Session {
	usage := meter.Usage{Arrivals: [2]meter.Arrivals{f.up.until(t).arrivals(), f.down.until(t).arrivals()}}
	return &api.Session{
		Protocol: id.Protocol, Port: id.Port, Player: id.Player, Backend: backend, Path: api.Userspace, Answered: true, AgeSeconds: t,
		Traffic:    api.Traffic{Packets: api.ByDirection{ToServer: uint64(len(f.forwarded.until(t))), ToPlayer: uint64(len(f.down.until(t)))}},
		FromPlayer: timingOf(usage.Arrivals[0]), FromServer: timingOf(usage.Arrivals[1]), ReplySeconds: usage.Reply().Seconds(),
	}
}

// ping adds a second of a burst.
func (w *world) ping(p api.PingFigures) api.PingFigures {
	path := w.server
	if w.oneFlow {
		path = leg{link{delay: 0.0001}, link{delay: 0.0001}}
	}
	answered := func() bool { return w.random.Float64() >= path.up.loss && w.random.Float64() >= path.down.loss }
	for range 25 {
		switch first, second := answered(), answered() && w.icmp != "limited"; {
		case first && second:
			p.Answered += 2
		case !first && !second:
			p.Lost += 2
		case second:
			p.LostSingly++
			fallthrough
		default:
			p.Answered, p.Lost = p.Answered+1, p.Lost+1
		}
	}
	p.RTTSeconds, p.LowestRTTSeconds = path.rtt(), path.rtt()
	return p
}

func (w *world) samples() (samples []Sample) {
	flows := make([]flow, w.players)
	for n := range flows {
		flows[n] = w.flow(n)
	}
	via, pings := netip.MustParseAddrPort("10.0.1.2:9358"), api.PingFigures{}
	for i := range steps + 1 {
		t, sample := warmUp+float64(i)*step+0.02*w.random.Float64(), Sample{}
		for _, name := range []string{"owner", "via", "other"} {
			sample[name] = &Edge{Sessions: map[SessionID]*api.Session{}, Latency: &api.Latency{Workers: make([]api.WorkerDelays, 1)}}
		}
		for n, f := range flows {
			id := playerID(n, map[bool]string{false: "owner", true: "other"}[n > 0 && w.spread])
			if n > 0 && n <= w.neighbours {
				id.Edge = map[bool]string{false: "owner", true: "via"}[w.moved]
			}
			sample[id.Edge].Sessions[id] = f.session(id, t)
		}
		owner, own := sample["owner"], sample["owner"].Sessions[playerID(0, "owner")]
		pings = w.ping(pings)
		owner.Latency.Pings = []api.Ping{{Address: backend.Addr(), State: api.PingAnswering, PingFigures: new(pings)}}
		if w.icmp == "blocked" {
			owner.Latency.Pings[0] = api.Ping{Address: backend.Addr(), State: api.PingUnmeasurable, Reason: "it has never answered"}
		}
		if w.stalled {
			owner.Latency.Workers[0].StalledSeconds = t * 3 / 7
		}
		if w.limited > 0 {
			own.Drops = map[string]uint64{"packet_rate": growth(own.Packets.ToServer, uint64(len(flows[0].up.until(t))))}
		}
		if w.moved {
			tunnel := func(t float64) []api.Tunnel { // read through a slow port-forward
				up, down := flows[0].viaUp.until(t), flows[0].viaDown.until(t)
				return []api.Tunnel{{
					Player: own.Player, Port: own.Port, AgeSeconds: t, Packets: api.ByDirection{ToServer: uint64(len(up)), ToPlayer: uint64(len(down))},
					FromPlayer: *timingOf(up.arrivals()), FromOwner: *timingOf(down.arrivals()),
				}}
			}
			own.Via, owner.Peers = via, []api.Peer{{Address: via, RTTSeconds: w.hop.rtt()}}
			sample["via"].TunnelsBefore, sample["via"].TunnelsAfter = tunnel(t-0.1*w.random.Float64()), tunnel(t+0.1*w.random.Float64())
		}
		samples = append(samples, sample)
	}
	return samples
}
