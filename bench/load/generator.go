package load

import (
	"fmt"
	"math/rand/v2"
	"time"

	"gameserver.relay/relay/bench/lab"
)

const (
	// Deadline is when a packet is too late to be of use. Socket buffers can hold
	// seconds of overload, so in a short run loss alone would never show it.
	Deadline = 50 * time.Millisecond

	// After this much silence, whatever hasn't arrived is lost.
	silence = 200 * time.Millisecond

	// sendBurst overdue packets are sent before the sockets get a turn.
	sendBurst = 32

	// joinEchoes from each player let a contestant settle on its fastest path.
	joinEchoes = 8
)

// Generator plays a game, open-loop: packets are sent on a fixed tick, whether
// or not the last has arrived. Each is timed from when it was due, so a stall
// anywhere counts against every packet that it delays.
type Generator struct {
	*Field
	Game Game
	Seed uint64

	// Beside, if set, is given a turn between packets. The game goes on until it has finished.
	Beside func() (finished bool)
}

// Outcome is what a generator saw. An echo is one journey, and two packets.
type Outcome struct {
	Journeys, Finished, Late int
	Visits, Welcomed         int           // among those, of new players
	Packets                  int           // that reached either side
	Sending                  time.Duration // in the generator's send calls
	Times                    *Times
	Lags                     Histogram // from due to sent
}

// Join opens every player's session.
func (g Generator) Join() error {
	answered := 0
	for range joinEchoes {
		if answered = g.Greet(g.Game.Players, func(i int) (int, int) { return i, g.Game.serverOf(i) }); answered == 0 {
			break
		}
	}
	if answered < g.Game.Players {
		return fmt.Errorf("only %d of %d players were answered", answered, g.Game.Players)
	}
	return nil
}

// Play gives the contestant rate packets a second to forward, half of them each way.
func (g Generator) Play(rate int, duration time.Duration) Outcome {
	random := rand.New(rand.NewPCG(g.Seed, 0))
	events, period := g.Game.schedule(rate, random)
	o := Outcome{Times: newTimes(g.Game.Players), Lags: newHistogram()}
	done := func(h header, now time.Duration) {
		o.Finished++
		if now-h.due > Deadline {
			o.Late++
		}
		if h.kind == visit {
			o.Welcomed++
		}
		if h.kind == echo || h.kind == snapshot {
			o.Times.record(int(h.player), now-h.due)
		}
	}

	g.players.sending, g.servers.sending = 0, 0
	start := clock()
	next := func() (event, time.Duration) {
		e := events[o.Journeys%len(events)]
		return e, start + time.Duration(o.Journeys/len(events))*period + e.phase
	}
	for end, lastHeard := start+duration, start; ; {
		now := clock()
		e, due := next()
		over := due >= end || now > end+silence // a generator that is behind gives up
		if over && (o.Finished >= o.Journeys || now > max(end, lastHeard)+silence) {
			break
		}
		for limit := o.Journeys + sendBurst; !over && due <= now && o.Journeys < limit; e, due = next() {
			g.send(g.header(e, due, random))
			o.Lags.record(now - due)
			if o.Journeys++; e.kind == visit {
				o.Visits++
			}
		}
		if n := g.exchange(start, done); n > 0 {
			o.Packets, lastHeard = o.Packets+n, clock()
		}
		if g.Beside != nil && !g.Beside() {
			end = max(end, clock()+silence)
		}
	}
	o.Sending = g.players.sending + g.servers.sending
	return o
}

func (g Generator) header(e event, due time.Duration, random *rand.Rand) header {
	if e.kind == visit {
		e.player = g.Game.Players + g.visitors%(lab.MaxPlayers-g.Game.Players)
		g.visitors++
	}
	return header{due, uint16(e.player), uint16(g.Game.serverOf(e.player)), uint16(e.kind.drawSize(random)), e.kind}
}

// Lost is the share of journeys that never finished.
func (o Outcome) Lost() float64 { return float64(o.Journeys-o.Finished) / float64(max(o.Journeys, 1)) }

// LostOrLate is the share of journeys that didn't finish by the Deadline.
func (o Outcome) LostOrLate() float64 { return o.Lost() + float64(o.Late)/float64(max(o.Journeys, 1)) }
