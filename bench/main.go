// Bench measures the relay beside its peers. docs/performance.md has the method.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"gameserver.relay/relay/test/netns"
)

type settings struct {
	relay       string
	rounds      int
	duration    time.Duration
	rates       []int
	workloads   string
	contestants string
	out         string
}

func main() {
	s := settings{rates: []int{13_000, 64_000, 128_000}}
	flag.StringVar(&s.relay, "relay", "bin/relay", "the relay's binary")
	flag.IntVar(&s.rounds, "rounds", 5, "runs of each contestant")
	flag.DurationVar(&s.duration, "duration", 5*time.Second, "measured time in each run")
	flag.StringVar(&s.workloads, "workloads", "match,scale", "which workloads to run")
	flag.StringVar(&s.contestants, "contestants", "direct,relay,nginx", "who runs them; NAME=BINARY adds another build of the relay")
	flag.StringVar(&s.out, "out", "bench/results/latest.json", "where to write every run's figures")
	flag.Func("rates", "packets a second to forward, half of them each way (default 13000,64000,128000)", func(text string) error {
		s.rates = nil
		for field := range strings.SplitSeq(text, ",") {
			var rate int
			if _, err := fmt.Sscan(field, &rate); err != nil || rate < matchPlayers {
				return fmt.Errorf("want numbers of at least %d", matchPlayers)
			}
			s.rates = append(s.rates, rate)
		}
		return nil
	})
	flag.Parse()

	run := enterLab
	if netns.Inside() {
		run = s.run
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (s settings) run() error {
	if s.rounds < 1 || s.duration <= 0 {
		return errors.New("-rounds and -duration must be positive")
	}
	l, err := newLab()
	if err != nil {
		return err
	}
	defer l.close()
	contestants, err := s.pickContestants()
	if err != nil {
		return err
	}
	r := newReport(contestants)
	workloads := map[string]func(settings, *lab, []contestant, *report) error{"match": runMatches, "scale": runScale}
	for name := range strings.SplitSeq(s.workloads, ",") {
		run := workloads[name]
		if run == nil {
			return fmt.Errorf("unknown workload %q", name)
		}
		if err := run(s, l, contestants, r); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	r.print(os.Stdout)
	return r.save(s.out)
}

func (s settings) pickContestants() ([]contestant, error) {
	all := []contestant{direct(), relay("relay", s.relay), nginx()}
	var picked []contestant
	for name := range strings.SplitSeq(s.contestants, ",") {
		if label, binary, ok := strings.Cut(name, "="); ok {
			name, all = label, append([]contestant{relay(label, binary)}, all...)
		}
		i := slices.IndexFunc(all, func(c contestant) bool { return c.name == name })
		switch {
		case i < 0:
			return nil, fmt.Errorf("unknown contestant %q", name)
		case all[i].missing != nil:
			fmt.Printf("%s: not measured: %v\n", name, all[i].missing)
		default:
			picked = append(picked, all[i])
		}
	}
	return picked, nil
}
