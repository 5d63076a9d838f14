package main

import (
	"fmt"
	"io"
	"slices"
)

const targetRate = 64_000

// printTargets says of each target that this invocation measured whether it was met.
func (r *report) printTargets(w io.Writer) {
	verdict := func(met bool, target string) {
		_, _ = fmt.Fprintf(w, "%s %s\n", map[bool]string{true: "Met:   ", false: "MISSED:"}[met], target)
	}
	runsOf := func(name string) []matchRun {
		return slices.DeleteFunc(slices.Clone(r.Matches), func(m matchRun) bool { return m.Contestant != name || m.Rate != targetRate })
	}
	_, _ = fmt.Fprintln(w)
	if relay, nginx := runsOf("relay"), runsOf("nginx"); len(relay) > 0 {
		verdict(!slices.ContainsFunc(relay, func(m matchRun) bool { return m.Lost > 0 }), "no loss at 64,000 packets a second")
		if len(nginx) > 0 {
			var ratios []float64
			for round, m := range relay {
				ratios = append(ratios, m.CPU/nginx[round].CPU)
			}
			verdict(median(ratios) <= 1, "no more CPU for each packet than nginx, at that rate")
		}
	}
	for _, s := range r.Scale {
		if s.Contestant == "relay" {
			verdict(s.Sessions == scaleServers*scalePlayers && s.Memory < 100e6 && s.Descriptors < 5000, "100,000 UDP sessions in under 100 MB and 5,000 descriptors")
			verdict(s.Connections == scaleConnections && s.TCPMemory < 50e6, "8,000 idle TCP connections in under 50 MB more")
		}
	}
}
