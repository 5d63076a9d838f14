package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/bench/markdown"
)

// report is every figure of one invocation.
type report struct {
	Machine string     `json:"machine"`
	Matches []matchRun `json:"matches,omitempty"`
	Scale   []scaleRun `json:"scale,omitempty"`
}

func newReport(contestants []contestant) *report {
	var system unix.Utsname
	_ = unix.Uname(&system)
	release, _, _ := strings.Cut(unix.ByteSliceToString(system.Release[:]), "-")
	facts := []string{runtime.GOARCH, "Linux " + release, runtime.Version()}
	cpuinfo, _ := os.ReadFile("/proc/cpuinfo")
	if model := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(cpuinfo); model != nil {
		facts[0] = string(model[1])
	}
	for _, c := range contestants {
		if c.version != "" {
			facts = append(facts, c.name+" "+c.version)
		}
	}
	return &report{Machine: strings.Join(facts, ", ")}
}

func (r *report) save(path string) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	return os.WriteFile(path, append(data, '\n'), 0o600)
}

func (r *report) print(w io.Writer) {
	_, _ = fmt.Fprintf(w, "\n%s\n", r.Machine)
	for _, runs := range groupBy(r.Matches, func(m matchRun) int { return m.Rate }) {
		printMatches(w, runs)
	}
	if len(r.Scale) > 0 {
		printScale(w, r.Scale)
	}
	r.printTargets(w)
}

func printMatches(w io.Writer, all []matchRun) {
	t := markdown.Table{{"", "Lost", "p50 µs", "p99 µs", "p99.9 µs", "CPU µs/packet", "CPU / nginx's", "Generator busy", "Its p99 lag, µs"}}
	nginx := slices.DeleteFunc(slices.Clone(all), func(m matchRun) bool { return m.Contestant != "nginx" })
	var warnings string
	for _, runs := range groupBy(all, func(m matchRun) string { return m.Contestant }) {
		of := func(format string, figure func(matchRun) float64) string {
			values := make([]float64, len(runs))
			for i, m := range runs {
				values[i] = figure(m)
			}
			return spread(format, values)
		}
		var (
			sent, lost, bound int64
			ratios            []float64
		)
		for round, m := range runs {
			sent, lost = sent+m.Sent, lost+m.Lost
			if m.generatorBound() {
				bound++
			}
			if len(nginx) > 0 && m.CPU > 0 && m.Contestant != "nginx" {
				ratios = append(ratios, m.CPU/nginx[round].CPU)
			}
		}
		cpu := "in the generator's"
		if runs[0].CPU > 0 {
			cpu = of("%.2f", func(m matchRun) float64 { return m.CPU })
		}
		t = append(t, []string{
			runs[0].Contestant, fmt.Sprintf("%d of %d", lost, sent),
			of("%.0f", func(m matchRun) float64 { return m.P50 }),
			of("%.0f", func(m matchRun) float64 { return m.P99 }),
			of("%.0f", func(m matchRun) float64 { return m.P999 }),
			cpu, spread("%.2f", ratios),
			of("%.0f%%", func(m matchRun) float64 { return 100 * m.Busy }),
			of("%.0f", func(m matchRun) float64 { return m.LagP99 }),
		})
		if bound > 0 {
			warnings += fmt.Sprintf("The generator was the bottleneck in %d of %d rounds of %s, so those times are its own.\n", bound, len(runs), runs[0].Contestant)
		}
	}
	_, _ = fmt.Fprintf(w, "\n%d servers, %d players, %d-byte echoes, %d packets a second, half each way. Median (lowest to highest) of the rounds.\n\n%s%s",
		matchServers, matchPlayers, packetSize, all[0].Rate, t, warnings)
}

func printScale(w io.Writer, runs []scaleRun) {
	t := markdown.Table{{"", "UDP sessions held", "Peak MB", "Descriptors", "Idle TCP connections", "MB more", "Descriptors more"}}
	megabytes := func(n int64) string { return fmt.Sprintf("%.1f", float64(n)/1e6) }
	for _, s := range runs {
		t = append(t, []string{
			s.Contestant, fmt.Sprint(s.Sessions), megabytes(s.Memory), fmt.Sprint(s.Descriptors),
			fmt.Sprint(s.Connections), megabytes(s.TCPMemory), fmt.Sprint(s.TCPDescriptors),
		})
	}
	_, _ = fmt.Fprintf(w, "\n%d UDP sessions over %d servers, then %d TCP connections.\n\n%s", scaleServers*scalePlayers, scaleServers, scaleConnections, t)
}
