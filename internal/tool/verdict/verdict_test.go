package verdict

import (
	"math"
	"math/rand/v2"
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
		"gaps":               {api.Leg{RTTSeconds: 0.001, Segments: 100, OutOfOrder: 20}, true, true},
		"delay":              {api.Leg{RTTSeconds: 0.15, Segments: 100}, true, true},
		"a delayed ACK":      {api.Leg{RTTSeconds: 0.08, Segments: 100}, false, false},
		"an RTT that is old": {api.Leg{RTTSeconds: 0.15}, false, false},
	} {
		for path, named := range map[string]bool{api.Splice: c.splice, api.Kernel: c.kernel} {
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
