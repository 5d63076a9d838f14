package status

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/tool/verdict"
)

// An address behind a carrier's NAT can have thousands of sessions, and each server costs requests to every edge.
const (
	maxPlayerSessions = 16
	maxPlayerServers  = 4
)

// playerReader reads what a verdict needs. It is for one report.
type playerReader struct {
	player netip.AddrPort
	edges  []*api.Client

	// Set by locate.
	sessions []Session
	leftOut  int
	tunnels  map[string]bool // the edges that pass the player's datagrams to another

	mu       sync.Mutex
	failures map[string]error // the first of each edge
}

// eachEdge calls read for the edges concurrently, and notes its failures.
func (p *playerReader) eachEdge(ctx context.Context, read func(ctx context.Context, i int, edge *api.Client) error) {
	var group errgroup.Group
	group.SetLimit(maxConcurrentReads)
	for i, edge := range p.edges {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, readTimeout)
			defer cancel()
			if err := read(ctx, i, edge); err != nil {
				p.mu.Lock()
				defer p.mu.Unlock()
				if p.failures[edge.Name] == nil {
					p.failures[edge.Name] = err
				}
			}
			return nil
		})
	}
	_ = group.Wait() // each edge has its own error
}

func (p *playerReader) errors() (all []error) {
	for _, name := range slices.Sorted(maps.Keys(p.failures)) {
		all = append(all, p.failures[name])
	}
	return all
}

// locate finds the player's sessions and tunnels. An edge that fails is left out from then on, so that it can't delay every sample.
func (p *playerReader) locate(ctx context.Context) error {
	found, tunnels := make([][]api.Session, len(p.edges)), make([][]api.Tunnel, len(p.edges))
	p.eachEdge(ctx, func(ctx context.Context, i int, edge *api.Client) (err error) {
		if tunnels[i], err = edge.Tunnels(ctx, p.player); err == nil {
			found[i], err = edge.PlayerSessions(ctx, p.player)
		}
		return err
	})
	var owners []string
	for i, edge := range p.edges {
		for _, t := range tunnels[i] {
			p.tunnels[edge.Name], owners = true, append(owners, t.Owner.String())
		}
		for _, s := range found[i] {
			if servers := p.servers(); len(p.sessions) == maxPlayerSessions || len(servers) == maxPlayerServers && !slices.Contains(servers, s.Server) {
				p.leftOut++
				continue
			}
			p.sessions = append(p.sessions, Session{Session: s, Edge: edge.Name})
		}
	}
	p.edges = slices.DeleteFunc(slices.Clone(p.edges), func(e *api.Client) bool { return p.failures[e.Name] != nil })
	switch {
	case len(p.sessions) > 0:
		return nil
	case len(p.edges) == 0:
		return errors.Join(append(p.errors(), errors.New("no edge can be read"))...)
	case len(owners) > 0:
		return fmt.Errorf("the session of %s belongs to the peer %s, which wasn't read: add that edge's --admin", formatPlayer(p.player), owners[0])
	}
	return errors.Join(append(p.errors(), fmt.Errorf("no edge that could be read has a session of %s: relay status SERVER lists the addresses that the edges see", formatPlayer(p.player)))...)
}

func (p *playerReader) servers() (names []string) {
	for _, s := range p.sessions {
		if !slices.Contains(names, s.Server) {
			names = append(names, s.Server)
		}
	}
	return names
}

// sample reads a server's sessions from every edge, and the rest from the edges that the player's packets pass.
func (p *playerReader) sample(ctx context.Context, server string) verdict.Sample {
	edges := make([]verdict.Edge, len(p.edges))
	readTunnels := func(into func(*verdict.Edge) *[]api.Tunnel) {
		p.eachEdge(ctx, func(ctx context.Context, i int, edge *api.Client) (err error) {
			if p.tunnels[edge.Name] {
				*into(&edges[i]), err = edge.Tunnels(ctx, p.player)
			}
			return err
		})
	}
	readTunnels(func(e *verdict.Edge) *[]api.Tunnel { return &e.TunnelsBefore })
	p.eachEdge(ctx, func(ctx context.Context, i int, edge *api.Client) error {
		sessions, err := edge.Sessions(ctx, server)
		edges[i].Sessions = indexSessions(edge.Name, sessions)
		return err
	})
	readTunnels(func(e *verdict.Edge) *[]api.Tunnel { return &e.TunnelsAfter })
	p.eachEdge(ctx, func(ctx context.Context, i int, edge *api.Client) error {
		return p.readDelays(ctx, edge, server, &edges[i])
	})

	sample := verdict.Sample{}
	for i, edge := range p.edges {
		sample[edge.Name] = &edges[i]
	}
	return sample
}

// readDelays also has the edge measure closely, until the next sample.
func (p *playerReader) readDelays(ctx context.Context, edge *api.Client, server string, into *verdict.Edge) error {
	var backends []netip.Addr
	for _, s := range p.sessions {
		if s.Server == server && s.Edge == edge.Name {
			backends = append(backends, s.Backend.Addr())
		}
	}
	if len(backends) == 0 && !p.tunnels[edge.Name] {
		return nil
	}
	latency, err := edge.Latency(ctx, server, backends...)
	if err != nil {
		return err
	}
	status, err := edge.Edge(ctx)
	if err != nil {
		return err
	}
	if into.Routes, err = edge.Routes(ctx, server); err != nil {
		return err
	}
	if into.Latency, into.Started = &latency, status.Started; status.Peers != nil {
		into.Peers = status.Peers.Peers
	}
	return nil
}

func formatPlayer(player netip.AddrPort) string {
	if player.Port() == 0 {
		return player.Addr().String()
	}
	return player.String()
}
