package main

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
	"golang.org/x/sys/unix"
)

const (
	packetSize = 200

	// lossTimeout after the last send, whatever hasn't come back is lost.
	lossTimeout = time.Second

	// sendBurst overdue packets are sent before the sockets get a turn.
	sendBurst = 8
)

// generator is open-loop: each player sends on a fixed tick, whether or not it
// has been answered. A round trip is timed from when its packet was due, so a
// stall anywhere counts against every packet that it delays.
type generator struct {
	field   *field
	targets []*unix.RawSockaddrInet4 // by player
	seed    uint64
	epoch   time.Time
}

// outcome is what a generator saw.
type outcome struct {
	sent, received int64
	roundTrips     *hdrhistogram.Histogram // ns
	lags           *hdrhistogram.Histogram // ns from due to sent
	busy           float64                 // the share of its time that went on work
}

// run sends rate packets a second, from all players together.
func (g *generator) run(rate int, duration time.Duration) outcome {
	// Players' clocks are independent, so their ticks fall at random and bunch at times.
	players := len(g.targets)
	period := time.Second * time.Duration(players) / time.Duration(rate)
	random := rand.New(rand.NewPCG(g.seed, 0))
	order, phases := random.Perm(players), make([]time.Duration, players)
	for i := range phases {
		phases[i] = time.Duration(random.Int64N(int64(period)))
	}
	slices.Sort(phases)

	o := outcome{roundTrips: newHistogram(), lags: newHistogram()}
	clock := func() time.Duration { return time.Since(g.epoch) }
	start := clock()
	heard := func(packet []byte) {
		if len(packet) != packetSize {
			return
		}
		if due := time.Duration(binary.LittleEndian.Uint64(packet)); due >= start { // not of an earlier run
			o.received++
			_ = o.roundTrips.RecordValue(int64(clock() - due))
		}
	}

	var busy time.Duration
	packet := make([]byte, packetSize)
	total := int64(duration.Seconds() * float64(rate))
	for now, lastSend := start, start; o.received < total && now < lastSend+period+lossTimeout; {
		before := o.sent
		for o.sent < min(total, before+sendBurst) {
			tick, i := o.sent/int64(players), o.sent%int64(players)
			due := start + time.Duration(tick)*period + phases[i]
			if due > now {
				break
			}
			binary.LittleEndian.PutUint64(packet, uint64(due))
			_ = o.lags.RecordValue(int64(clock() - due))
			sendTo(g.field.players[order[i]], packet, g.targets[order[i]])
			o.sent, lastSend = o.sent+1, now
		}
		worked := g.field.poll(heard) || o.sent > before
		then := now
		if now = clock(); worked {
			busy += now - then
		}
	}
	o.busy = busy.Seconds() / duration.Seconds()
	return o
}

func newHistogram() *hdrhistogram.Histogram { return hdrhistogram.New(1, int64(time.Hour), 3) }
