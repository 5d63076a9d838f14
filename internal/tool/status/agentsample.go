package status

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"golang.org/x/sync/errgroup"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/tool/remote"
)

// maxAgentReads bounds the port-forwards of one report. Every node has an agent, so there can be thousands.
const maxAgentReads = 64

// agentSample is what the agents said at one time. They have no rates, so one sample is enough.
type agentSample struct {
	readings []agentReading

	serverPods map[string]string // the node of each of the chosen server's Pods, if that is known
	podsErr    error             // why it isn't
}

// agentReading is what one agent said. It has neither status nor err if it wasn't asked.
type agentReading struct {
	name, node string
	status     *api.Agent
	err        error
}

// readAgents reads the install's agents, or only those on a server's nodes. It adds any that --admin named.
func readAgents(ctx context.Context, components remote.Components, s sample, server string) (a agentSample) {
	agents := slices.Clone(components.Agents)
	if server != "" && len(agents) > 0 {
		if backends, hasSidecar := s.backends(); !hasSidecar {
			agents = nil
		} else if a.serverPods, a.podsErr = nodesOf(ctx, components, server, backends); a.podsErr == nil {
			nodes := slices.Collect(maps.Values(a.serverPods))
			agents = slices.DeleteFunc(agents, func(agent remote.Agent) bool { return !slices.Contains(nodes, agent.Node) })
		}
	}

	a.readings = make([]agentReading, len(agents))
	var group errgroup.Group
	group.SetLimit(maxConcurrentReads)
	for i, wanted := range chooseAgents(agents) {
		r := &a.readings[i]
		if r.name, r.node = agents[i].Name, agents[i].Node; wanted {
			group.Go(func() error {
				r.status, r.err = readAgent(ctx, agents[i].Client)
				return nil
			})
		}
	}
	_ = group.Wait() // each reading has its own error

	for _, r := range s {
		if r.agent != nil {
			a.readings = append(a.readings, agentReading{name: r.name, status: r.agent})
		}
	}
	return a
}

// chooseAgents says which agents to read. A stopped one costs nothing. Ready ones go before the rest,
// which may be on dead nodes, where each would take the whole timeout.
func chooseAgents(agents []remote.Agent) []bool {
	chosen, left := make([]bool, len(agents)), maxAgentReads
	for _, ready := range []bool{true, false} {
		for i, agent := range agents {
			if agent.Stopped {
				chosen[i] = true
			} else if agent.Ready == ready && left > 0 {
				chosen[i], left = true, left-1
			}
		}
	}
	return chosen
}

func readAgent(ctx context.Context, client *api.Client) (*api.Agent, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	status, err := client.Agent(ctx)
	if err != nil {
		return nil, err
	}
	return &status, nil
}

func nodesOf(ctx context.Context, components remote.Components, server string, backends []netip.AddrPort) (map[string]string, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	nodes, err := components.NodesOf(ctx, server, backends)
	if err != nil {
		return nil, fmt.Errorf("find the node of %s: %w", server, err)
	}
	return nodes, nil
}

// backends returns those of the sample's routes, and whether any has a sidecar. To an edge, an agent is one.
func (s sample) backends() (backends []netip.AddrPort, hasSidecar bool) {
	for _, edge := range s {
		for _, r := range edge.routes {
			backends = append(append(backends, r.Backends...), r.Draining...)
			policy, err := route.ParsePolicy(r.Options) // a newer edge may have options that this command lacks
			hasSidecar = hasSidecar || err != nil || policy.Sidecar.On()
		}
	}
	return backends, hasSidecar
}
