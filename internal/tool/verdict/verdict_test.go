package verdict

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"gameserver.relay/relay/internal/admin/api"
)

// healthyWorld draws from its own generator, whose values are uniform where rapid's favour the extremes.
func healthyWorld(t *rapid.T) *world {
	r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	near := leg{link{delay: 0.0001}, link{delay: 0.0001}}
	w := &world{
		game: game(r.IntN(int(games))), tick: 1 / []float64{20, 30, 64}[r.IntN(3)], players: 1 + r.IntN(6), spread: r.IntN(2) == 0, moved: r.IntN(3) == 0,
		player: leg{link{delay: 0.03 * r.Float64()}, link{delay: 0.03 * r.Float64()}}, server: near, ownTick: 1, random: r,
	}
	if w.moved {
		w.hop = near
	}
	return w
}

func (w *world) impair(l *leg) {
	for _, way := range [][]*link{{&l.up}, {&l.down}, {&l.up, &l.down}}[w.random.IntN(3)] {
		switch amount := w.random.Float64(); w.random.IntN(4) {
		case 0:
			way.delay += 0.3 * amount
		case 1:
			way.jitter += 0.1 * amount
		default:
			way.loss = 0.7 * amount
		}
	}
}

// looksLikeAnAnswer is the limit that the manual states. A client that answers each datagram, from just under a whole
// number of ticks away, can't be told from a server that does. A fault of that one flow then fits either leg.
func (w *world) looksLikeAnAnswer() bool {
	const margin = 0.002
	return w.game == clientAnswers && math.Mod(w.player.rtt()+w.hop.rtt()+replyTime+margin, w.tick) < replyTime+margin
}

func TestNoWrongLegIsEverNamed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 5 {
			w := healthyWorld(t)
			w.icmp, w.slowGame = []string{"", "", "blocked", "limited"}[w.random.IntN(4)], w.random.IntN(5) == 0
			w.ownTick = []float64{1, 1, 1, 1.2, 2, 0.5}[w.random.IntN(6)]
			guilty := []Result{NothingFound, PlayerToEdge, EdgeToEdge, TheEdge, EdgeToServer}[w.random.IntN(5)]
			switch guilty {
			case PlayerToEdge:
				w.impair(&w.player)
			case EdgeToEdge:
				w.moved = true
				w.impair(&w.hop)
			case EdgeToServer:
				w.oneFlow = w.random.IntN(3) == 0 && !w.looksLikeAnAnswer()
				w.impair(&w.server)
			case TheEdge:
				if w.stalled = w.random.IntN(2) == 0; !w.stalled {
					w.limited = 0.7 * w.random.Float64()
				}
			}
			for _, fault := range Judge(w.samples(), playerID(0, "owner")).Faults {
				require.Equal(t, guilty, fault.Leg, "%s\n%+v", fault.Evidence, *w)
			}
		}
	})
}

func TestALegIsNamedWhereTheEvidenceExists(t *testing.T) {
	lossy, slow := leg{link{loss: 0.3}, link{loss: 0.3}}, leg{link{delay: 0.075}, link{delay: 0.075}}
	for name, c := range map[string]struct {
		impair func(*world)
		want   Result
	}{
		"loss on one player's path among others": {func(w *world) { w.game, w.player = w.game%2, lossy }, PlayerToEdge},
		"jitter on it":                           {func(w *world) { w.game, w.player.up.jitter = ticking, 0.15 }, PlayerToEdge},
		"loss on a lone player's path":           {func(w *world) { w.players, w.player = 1, lossy }, CantTell},
		"loss in a game that sends on input":     {func(w *world) { w.game, w.player = onInput, lossy }, CantTell},
		"a slow game process":                    {func(w *world) { w.slowGame = true }, CantTell},
		"loss on the server's leg":               {func(w *world) { w.server = lossy }, EdgeToServer},
		"loss only towards the server":           {func(w *world) { w.server.up.loss = 0.3 }, EdgeToServer},
		"delay on the server's leg":              {func(w *world) { w.server = slow }, EdgeToServer},
		"loss between the edges":                 {func(w *world) { w.game, w.moved, w.hop = ticking, true, lossy }, EdgeToEdge},
		"delay between the edges":                {func(w *world) { w.moved, w.hop = true, slow }, EdgeToEdge},
		"a stalled edge":                         {func(w *world) { w.stalled = true }, TheEdge},
		"a rate limit":                           {func(w *world) { w.game, w.limited = ticking, 0.3 }, TheEdge},
		"nothing":                                {func(w *world) { w.game %= 3 }, NothingFound},
	} {
		t.Run(name, func(t *testing.T) {
			// Loss is random, so a few seconds can look innocent.
			const runs = 50
			missed := 0
			for seed := range runs {
				w := rapid.Custom(healthyWorld).Example(seed)
				w.players, w.tick = max(w.players, 3), 1.0/64
				c.impair(w)
				if v := Judge(w.samples(), playerID(0, "owner")); v.Result != c.want {
					missed++
					t.Logf("%+v\n%+v", v, *w)
				}
			}
			assert.LessOrEqual(t, missed, runs/25)
		})
	}
}

// connection has two samples, between which each leg has counted what is given.
func connection(path string, player, server api.Leg) ([]Sample, SessionID) {
	id := SessionID{"owner", "tcp", 20000, playerID(0, "").Player}
	sample := func(age float64, player, server api.Leg) Sample {
		s := &api.Session{Backend: backend, Path: path, Answered: true, AgeSeconds: age, PlayerLeg: &player, ServerLeg: &server}
		return Sample{"owner": {Sessions: map[SessionID]*api.Session{id: s}, Latency: &api.Latency{Workers: make([]api.WorkerDelays, 1)}}}
	}
	return []Sample{sample(1, api.Leg{}, api.Leg{}), sample(4, player, server)}, id
}

func TestTCP(t *testing.T) {
	good := api.Leg{RTTSeconds: 0.001, Segments: 100}
	for name, c := range map[string]struct {
		leg            api.Leg
		splice, kernel bool // the leg is named for a spliced connection, and for one in the kernel
	}{
		"retransmissions":    {api.Leg{RTTSeconds: 0.001, Segments: 100, Retransmissions: 20}, true, false},
		"needless ones":      {api.Leg{RTTSeconds: 0.001, Segments: 100, Retransmissions: 20, Spurious: 19}, false, false},
		"gaps":               {api.Leg{RTTSeconds: 0.001, Segments: 100, Received: 100, OutOfOrder: 20}, true, true},
		"delay":              {api.Leg{RTTSeconds: 0.15, Segments: 100}, true, true},
		"a delayed ACK":      {api.Leg{RTTSeconds: 0.08, Segments: 100}, false, false},
		"an RTT that is old": {api.Leg{RTTSeconds: 0.15}, false, false},
	} {
		for path, named := range map[string]bool{api.Splice: c.splice, api.TLS: c.splice, api.Kernel: c.kernel} {
			for want, v := range map[Result]Verdict{PlayerToEdge: Judge(connection(path, c.leg, good)), EdgeToServer: Judge(connection(path, good, c.leg))} {
				assert.Equal(t, named, v.Result == want, "%s, %s: %+v", name, path, v)
				assert.Len(t, v.Faults, map[bool]int{true: 1}[named], "%s, %s", name, path)
			}
		}
	}
	v := Judge(connection(api.Kernel, api.Leg{RTTSeconds: 0.3, Segments: 100}, api.Leg{RTTSeconds: 0.15, Segments: 100}))
	assert.Equal(t, PlayerToEdge, v.Result)
	assert.Len(t, v.Faults, 1, "the server may delay its ACKs for as long as the whole RTT")
}

func TestAConnectionWithTLSIsNeitherTheKernelsNorAPacketWorkers(t *testing.T) {
	good := api.Leg{RTTSeconds: 0.001, Segments: 100}
	samples, id := connection(api.TLS, good, good)
	for _, s := range samples {
		s["owner"].Sessions[id].Worker = -1
	}
	samples[1]["owner"].Latency.Workers[0].StalledSeconds = 2
	v := Judge(samples, id)
	assert.Empty(t, v.Faults)
	assert.NotRegexp(t, "kernel", v.Healthy)
	assert.Regexp(t, "ends the connection's TLS", v.CantTell)
}

func TestTCPLossIsCountedInHolesAndAsAShare(t *testing.T) {
	slowServer := api.Leg{RTTSeconds: 0.15, Segments: 192, Received: 192}
	for name, c := range map[string]struct {
		path                 string
		received, outOfOrder uint64
		want                 Result
	}{
		"one hole, with a round trip's segments behind it": {api.Splice, 192, 4, EdgeToServer},
		"two holes":                     {api.Splice, 192, 9, EdgeToServer},
		"ten holes":                     {api.Splice, 192, 42, PlayerToEdge},
		"three holes in a download":     {api.Splice, 30000, 1503, EdgeToServer},
		"a small share, in the kernel":  {api.Kernel, 1000, 4, EdgeToServer},
		"a larger share, in the kernel": {api.Kernel, 192, 4, PlayerToEdge},
	} {
		v := Judge(connection(c.path, api.Leg{RTTSeconds: 0.05, Segments: 192, Received: c.received, OutOfOrder: c.outOfOrder}, slowServer))
		assert.Equal(t, c.want, v.Result, "%s: %+v", name, v)
	}
}

func TestTCPLossBeforeTheSamplesIsCountedInHolesToo(t *testing.T) {
	judge := func(earlier uint64) Result {
		samples, id := connection(api.Splice, api.Leg{RTTSeconds: 0.05, Segments: 192, Received: 256, OutOfOrder: earlier + 1}, api.Leg{RTTSeconds: 0.001, Segments: 192})
		*samples[0]["owner"].Sessions[id].PlayerLeg = api.Leg{Received: 64, OutOfOrder: earlier}
		return Judge(samples, id).Result
	}
	assert.Equal(t, []Result{NothingFound, PlayerToEdge}, []Result{judge(8), judge(40)})
}

// tickingWorld is healthy, and all its players are on the edge "owner".
func tickingWorld(seed, players int) *world {
	w := rapid.Custom(healthyWorld).Example(seed)
	w.game, w.tick, w.players, w.spread, w.moved = ticking, 1.0/64, players, false, false
	return w
}

func TestAGapThatHasNotEndedIsNotHealthy(t *testing.T) {
	for name, c := range map[string]struct {
		player, server float64 // when each stops, in seconds from the first sample
		want           string
	}{
		"the server freezes":         {end, 1, "The server sends this player"},
		"it does in the last step":   {end, 2.3, "The server sends this player"},
		"the player's uplink dies":   {1, end, "The player sends"},
		"both stop at the same time": {1, 1, "The player sends"},
	} {
		w, id := tickingWorld(1, 1), playerID(0, "owner")
		samples, f := w.samples(), w.flow(0)
		f.up, f.down = f.up.until(warmUp+c.player), f.down.until(warmUp+c.server)
		f.forwarded = f.up
		for _, s := range samples {
			s["owner"].Sessions[id] = f.session(id, s["owner"].Sessions[id].AgeSeconds)
		}
		v := Judge(samples, id)
		assert.Equal(t, CantTell, v.Result, "%s: %+v", name, v)
		assert.Contains(t, v.CantTell[0], c.want, name)
	}
}

func TestDirectionsOnDifferentClocksShowNoGap(t *testing.T) {
	samples, id := tickingWorld(1, 1).samples(), playerID(0, "owner")
	samples[1]["owner"].Sessions[id].ReplySeconds = 900
	assert.Equal(t, NothingFound, Judge(samples, id).Result)
}

func TestTheGamesOwnDelayIsABlindSpot(t *testing.T) {
	good := api.Leg{RTTSeconds: 0.001, Segments: 100}
	for _, v := range []Verdict{Judge(tickingWorld(1, 3).samples(), playerID(0, "owner")), Judge(connection(api.Splice, good, good))} {
		assert.Equal(t, NothingFound, v.Result)
		assert.Regexp(t, "delay in the game's process or its sidecar.* server's socket buffer", v.CantTell)
	}
}

func TestLossOnAnEdgesHostIsNotThePlayers(t *testing.T) {
	for seed := range 40 {
		// At the lower share, the edge's players still have little jitter, and only their rate differs.
		w := tickingWorld(seed, 12)
		w.spread, w.neighbours, w.moved, w.hostLoss = true, 4, seed%2 == 0, []float64{0.12, 0.3}[seed/2%2]
		v := Judge(w.samples(), playerID(0, "owner"))
		require.Empty(t, v.Faults, "%+v", *w)
		if w.hostLoss == 0.3 {
			assert.Regexp(t, "that edge's host", v.CantTell)
		}
	}
}

func TestSteadyPlayersOnTheSameEdgeRuleOutItsHost(t *testing.T) {
	for _, neighbours := range []int{0, 1} {
		w := tickingWorld(1, 4)
		w.spread, w.neighbours, w.player.up.loss = true, neighbours, 0.3
		v := Judge(w.samples(), playerID(0, "owner"))
		assert.Equal(t, PlayerToEdge, v.Result)
		assert.Equal(t, neighbours == 0, strings.Contains(strings.Join(v.CantTell, " "), "the edge's own host"), "%+v", v)
	}
}

func TestAFlowWithoutTimestampsIsNotSteady(t *testing.T) {
	judge := func(w *world, edge string) Verdict {
		samples := w.samples()
		for _, sample := range samples {
			for _, s := range sample[edge].Sessions {
				s.FromPlayer, s.FromServer, s.ReplySeconds = &api.Timing{}, &api.Timing{}, 0
			}
		}
		return Judge(samples, playerID(0, "owner"))
	}
	v := judge(tickingWorld(1, 3), "owner")
	assert.Equal(t, CantTell, v.Result)
	assert.Regexp(t, "no receive timestamps", v.CantTell)

	w := tickingWorld(1, 3)
	w.spread, w.player.up.loss = true, 0.3
	assert.Equal(t, CantTell, judge(w, "other").Result, "such flows are no baseline")
}

func TestAnOffloadedSessionCanStillWaitForTheProcess(t *testing.T) {
	samples, id := tickingWorld(1, 1).samples(), playerID(0, "owner")
	for _, s := range samples {
		s["owner"].Sessions[id].Path = api.Kernel
	}
	assert.Regexp(t, "can delay only unusual datagrams", Judge(samples, id).Healthy)
}

func TestOnlyAPlayersOwnWorkerAndPortCount(t *testing.T) {
	judge := func(worker int, routeDrops uint64) Result {
		w := rapid.Custom(healthyWorld).Example(1)
		w.game, w.moved = ticking, false
		samples := w.samples()
		for i, s := range samples {
			s["owner"].Latency.Workers = make([]api.WorkerDelays, 2)
			s["owner"].Latency.Workers[worker].Overflows = uint64(100 * i)
			s["owner"].Routes = []api.Route{{Protocol: "udp", Port: 20000, Traffic: api.Traffic{Drops: map[string]uint64{overflow: routeDrops * uint64(i)}}}}
		}
		return Judge(samples, playerID(0, "owner")).Result
	}
	assert.Equal(t, []Result{TheEdge, CantTell, NothingFound}, []Result{judge(0, 100), judge(0, 0), judge(1, 100)})
}

func TestSamplesWithHolesNameNoLeg(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w, id := healthyWorld(t), playerID(0, "owner")
		samples := w.samples()[:rapid.IntRange(0, steps+1).Draw(t, "samples")]
		for _, sample := range samples {
			switch edge := []string{"owner", "via", "other"}[w.random.IntN(3)]; w.random.IntN(8) {
			case 0:
				delete(sample, edge)
			case 1:
				sample[edge].Latency = nil
			case 2:
				sample[edge] = &Edge{}
			case 3:
				sample["owner"].Sessions[id] = &api.Session{Answered: true} // as an edge of 0.2.0 has it
			case 4:
				sample["owner"].Sessions[id].Worker = 7
			}
		}
		require.Empty(t, Judge(samples, id).Faults)
	})
}
