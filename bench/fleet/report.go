package main

import (
	"fmt"
	"os"
	"runtime"
	"strings"

	"gameserver.relay/relay/bench/markdown"
)

// report is every figure of one invocation.
type report struct {
	Setup string  `json:"setup"`
	Rate  float64 `json:"rate"`
	Seed  uint64  `json:"seed"`
	Runs  []run   `json:"runs"`
}

func newReport(s settings) *report {
	crd := "a minimal GameServer CRD"
	if os.Getenv("TEST_CRDS") != "" {
		crd = "the GameServer CRD in TEST_CRDS"
	}
	setup := fmt.Sprintf("%d %s cores for everything, %s, etcd without fsync, %s", runtime.NumCPU(), runtime.GOARCH, runtime.Version(), crd)
	for _, name := range []string{"GOGC", "GOMEMLIMIT"} {
		if value := os.Getenv(name); value != "" {
			setup += fmt.Sprintf(", %s=%s for all but the relay", name, value)
		}
	}
	return &report{Setup: setup, Rate: s.rate, Seed: s.seed}
}

func (r *report) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "\nKubernetes %s, %s. %g new servers a second.\n\n%s\n%s\n", r.Runs[0].Kubernetes, r.Setup, r.Rate, r.figures(), r.targets())
	for _, run := range r.Runs {
		if l := run.Load; !l.held(r.Rate) {
			fmt.Fprintf(&b, "With %d servers, the generator and the API server didn't hold the rate: %.1f a second, and up to %.1f s behind.\n", run.Servers, l.Rate, l.Lag.Max/1000)
		}
		if l := run.Load; l.Unfinished > 0 {
			fmt.Fprintf(&b, "Of %d servers, %d didn't finish. The first was %s\n", run.Servers, l.Unfinished, l.FirstError)
		}
	}
	return b.String()
}

func (r *report) header(corner string) []string {
	return r.row(corner, func(r run) string { return fmt.Sprint(r.Servers, " servers") })
}

func (r *report) row(name string, cell func(run) string) []string {
	row := []string{name}
	for _, run := range r.Runs {
		row = append(row, cell(run))
	}
	return row
}

func (r *report) figures() markdown.Table {
	f := fmt.Sprintf
	ms := func(t times) string { return f("%.0f / %.0f / %.0f", t.P50, t.P99, t.Max) }
	each := func(p perObject) string { return f("%d / %.3f", p.Most, p.Mean) }
	memory := func(r run, u usage) string {
		return f("%.0f (%.1f)", float64(u.PeakMemory)/1e6, float64(u.PeakMemory)/1e3/float64(r.Servers))
	}
	cpu := func(r run, u usage) string { return f("%.1f (%.2f)", u.CPU, 1000*u.CPU/float64(r.Servers)) }
	return markdown.Table{
		r.header(""),
		r.row("Servers a second, achieved", func(r run) string { return f("%.1f", r.Load.Rate) }),
		r.row("Pod IP behind plan, ms: p50 / p99 / max", func(r run) string { return ms(r.Load.Lag) }),
		r.row("Pod IP to forwarding, ms", func(r run) string { return ms(r.Load.Forwarding) }),
		r.row(f("The same, last %d servers", lastServers), func(r run) string { return ms(r.Load.LastForwarding) }),
		r.row("Pod IP to ready label, ms", func(r run) string { return ms(r.Load.Label) }),
		r.row("Writes to a GameServer: most / mean", func(r run) string { return each(r.Writes.GameServers) }),
		r.row("Creates of a RelayPort: most / mean", func(r run) string { return each(r.Writes.PortCreates) }),
		r.row("Conflicts in the Agones stand-in's updates", func(r run) string { return f("%d in %d", r.Load.Conflicts, r.Load.Updates) }),
		r.row("Updates retried, to RequestReady / Ready / other", func(r run) string {
			n := r.Load.Retried
			return f("%d / %d / %d", n["RequestReady"], n["Ready"], n["Starting"]+n["Scheduled"]+n["Allocated"])
		}),
		r.row("Controller peak MB (kB a server)", func(r run) string { return memory(r, r.Controller) }),
		r.row("Controller CPU s (ms a server)", func(r run) string { return cpu(r, r.Controller) }),
		r.row("Edge peak MB (kB a server)", func(r run) string { return memory(r, r.Edge) }),
		r.row("Edge CPU s (ms a server)", func(r run) string { return cpu(r, r.Edge) }),
		r.row("Cores: API server and etcd / relay / generator", func(r run) string {
			return f("%.2f / %.2f / %.2f", r.Cores.Cluster, r.Cores.Relay, r.Cores.Generator)
		}),
		r.row("API server and etcd CPU, ms a server", func(r run) string {
			return f("%.0f", 1000*r.Cores.Cluster*r.Cores.Seconds/float64(r.Servers))
		}),
		r.row("Restart, s: leading / edge current / watched", func(r run) string {
			return f("%.1f / %.1f / %.1f", r.Restart.Leading, r.Restart.EdgeCurrent, r.Restart.Watched)
		}),
		r.row("Restart: controller peak MB (kB a server)", func(r run) string { return memory(r, r.Restart.Controller) }),
		r.row("Restart: controller CPU s (ms a server)", func(r run) string { return cpu(r, r.Restart.Controller) }),
		r.row("Restart: GameServer / RelayPort / Service writes", func(r run) string {
			w := r.Restart.Writes
			return f("%d / %d / %d", w["gameservers"], w["relayports"], w["services"])
		}),
		r.row("Restart: servers forwarding afterwards", func(r run) string { return fmt.Sprint(r.Restart.Forwarding) }),
	}
}
