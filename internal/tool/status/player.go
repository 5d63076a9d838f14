package status

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"gameserver.relay/relay/internal/tool/remote"
	"gameserver.relay/relay/internal/tool/verdict"
)

const (
	// PlayerInterval is long enough for a verdict on a game that sends 10 datagrams a second.
	PlayerInterval = 3 * time.Second

	// An interval has at least minSteps steps, and more if that keeps them within an edge's burst of pings.
	minSteps, maxSteps = 3, 30
	longestStep        = 3 * time.Second
)

// PlayerReport is the output of `relay status --player -o json`.
type PlayerReport struct {
	Player   string         `json:"player"`
	Warnings []string       `json:"warnings"`
	Servers  []PlayerServer `json:"servers"`
}

// PlayerServer is a server that the player has sessions with.
type PlayerServer struct {
	Name     string          `json:"name"`
	Sessions []JudgedSession `json:"sessions"` // the player's
	Others   []Session       `json:"others"`   // on all edges
	Pings    []Ping          `json:"pings"`    // from the player's edges
}

// JudgedSession is a session and the verdict on it.
type JudgedSession struct {
	Session
	Verdict verdict.Verdict `json:"verdict"`
}

// ShowPlayer finds a player's sessions, samples their servers over an interval, and prints a verdict on each. It fails only
// if it finds none. A watch repeats until ctx ends, and after its first report it prints failures instead of returning them.
func ShowPlayer(ctx context.Context, find func(context.Context) (remote.Components, error), player netip.AddrPort, interval time.Duration, out Output) error {
	for shown := false; ; shown = true {
		report, err := readPlayer(ctx, find, player, interval)
		switch {
		case ctx.Err() != nil:
			return out.interrupted(ctx)
		case err != nil && shown:
			err = out.showFailure(err)
			sleep(ctx, interval)
		case err != nil:
		case out.JSON:
			err = out.encode(report)
		default:
			err = out.print(report.text())
		}
		if err != nil || !out.Watch {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

func readPlayer(ctx context.Context, find func(context.Context) (remote.Components, error), player netip.AddrPort, interval time.Duration) (PlayerReport, error) {
	components, err := find(ctx)
	if err != nil {
		return PlayerReport{}, err
	}
	p := &playerReader{player: player, edges: components.Edges, tunnels: map[string]bool{}, failures: map[string]error{}}
	if err := p.locate(ctx); err != nil {
		return PlayerReport{}, err
	}
	samples, steps := map[string][]verdict.Sample{}, min(max(interval/longestStep, minSteps), maxSteps)
	for step := range steps + 1 {
		if step > 0 {
			sleep(ctx, interval/steps)
		}
		for _, server := range p.servers() {
			samples[server] = append(samples[server], p.sample(ctx, server))
		}
	}

	report := PlayerReport{Player: formatPlayer(player), Warnings: []string{}}
	for _, server := range p.servers() {
		report.Servers = append(report.Servers, p.judge(server, samples[server]))
	}
	for _, err := range p.errors() {
		report.Warnings = append(report.Warnings, "left out of the comparison: "+err.Error())
	}
	if p.leftOut > 0 {
		report.Warnings = append(report.Warnings, fmt.Sprintf("%d more sessions of this address are left out: add the player's port", p.leftOut))
	}
	return report, nil
}

func (p *playerReader) judge(server string, samples []verdict.Sample) PlayerServer {
	result := PlayerServer{Name: server, Others: []Session{}, Pings: []Ping{}}
	first, last := samples[0], samples[len(samples)-1]
	latest := map[verdict.SessionID]Session{}
	for _, name := range slices.Sorted(maps.Keys(last)) {
		for id, s := range last[name].Sessions {
			latest[id] = Session{Session: *s, Edge: name, PerSecond: ratesOfSession(first[name].Sessions[id], s)}
		}
		result.Pings = append(result.Pings, pingsOf(name, last[name].Latency)...)
	}
	for _, s := range p.sessions {
		if s.Server != server {
			continue
		}
		id := verdict.IDOf(s.Edge, &s.Session)
		if now, open := latest[id]; open {
			s = now
		}
		if s.Via.IsValid() {
			s.ViaEdge = verdict.Via(samples, id)
		}
		result.Sessions = append(result.Sessions, JudgedSession{s, verdict.Judge(samples, id)})
		delete(latest, id)
	}
	result.Others = slices.AppendSeq(result.Others, maps.Values(latest))
	slices.SortFunc(result.Others, func(a, b Session) int {
		return cmp.Or(a.Player.Compare(b.Player), cmp.Compare(a.Protocol, b.Protocol), cmp.Compare(a.Port, b.Port), cmp.Compare(a.Edge, b.Edge))
	})
	return result
}
