package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

const (
	matchServers = 100
	matchPlayers = 1000

	warmUp = time.Second
)

// matchRun is one contestant's figures for one round. Times are in microseconds.
type matchRun struct {
	Contestant string  `json:"contestant"`
	Rate       int     `json:"rate"`
	Sent       int64   `json:"sent"`
	Lost       int64   `json:"lost"`
	P50        float64 `json:"p50"`
	P99        float64 `json:"p99"`
	P999       float64 `json:"p999"`
	CPU        float64 `json:"cpuPerPacket"` // an echo is two packets
	LagP50     float64 `json:"generatorLagP50"`
	LagP99     float64 `json:"generatorLagP99"`
	Busy       float64 `json:"generatorBusy"`
}

// generatorBound reports whether the run measured the generator more than the
// contestant: it had no time to spare, or sending late was half of a typical round trip.
func (r matchRun) generatorBound() bool { return r.Busy > 0.95 || r.LagP50 > r.P50/2 }

// runMatches interleaves the contestants, and starts each round with a
// different one, so that the machine's moods fall on all alike.
func runMatches(s settings, l *lab, contestants []contestant, out *report) error {
	for _, rate := range s.rates {
		for round := range s.rounds {
			fmt.Fprintf(os.Stderr, "match at %d packets/s, round %d of %d\n", rate, round+1, s.rounds)
			for i := range contestants {
				c := contestants[(round+i)%len(contestants)]
				run, err := playMatch(l, c, rate, s.duration, uint64(round))
				if err != nil {
					return fmt.Errorf("%s: %w", c.name, err)
				}
				out.Matches = append(out.Matches, run)
			}
		}
	}
	return nil
}

func playMatch(l *lab, c contestant, rate int, duration time.Duration, seed uint64) (matchRun, error) {
	r, err := c.start(l, plan{servers: matchServers})
	if err != nil {
		return matchRun{}, err
	}
	defer r.stop()
	f, err := newField(l, matchPlayers, matchServers)
	if err != nil {
		return matchRun{}, err
	}
	defer f.close()
	g := generator{field: f, seed: seed, epoch: time.Now()}
	for player := range matchPlayers {
		g.targets = append(g.targets, rawAddr(r.endpoint(player%matchServers)))
	}

	g.run(2*matchPlayers, warmUp/2) // the players join
	if g.run(rate/2, warmUp).received == 0 {
		return matchRun{}, errors.New("no packet came back")
	}
	before, err := r.usage()
	if err != nil {
		return matchRun{}, err
	}
	runtime.GC()
	o := g.run(rate/2, duration) // each packet is forwarded twice
	after, err := r.usage()

	at := func(h *hdrhistogram.Histogram, percentile float64) float64 {
		return float64(h.ValueAtPercentile(percentile)) / 1e3
	}
	return matchRun{
		Contestant: c.name, Rate: rate, Sent: o.sent, Lost: o.sent - o.received,
		P50: at(o.roundTrips, 50), P99: at(o.roundTrips, 99), P999: at(o.roundTrips, 99.9),
		CPU:    float64(after.CPU-before.CPU) / 1e3 / float64(2*max(o.received, 1)),
		LagP50: at(o.lags, 50), LagP99: at(o.lags, 99), Busy: o.busy,
	}, err
}
