package server

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/xds/resource"
)

// Agents is a leader's Pods by node, and the agents that they are sent to. It is a route.AgentSink.
type Agents struct {
	onChange func(namespace, name string)

	mu    sync.Mutex
	nodes map[string]*node // those that have a Pod or an agent
}

// node has two agents while they are being upgraded.
type node struct {
	pods   map[string]route.AgentPod // by UID
	agents []*agent                  // oldest first
}

// agent is one connected agent. The lock of its Agents guards it.
type agent struct {
	node      string
	pods      map[string]string // as in its last report
	capturing map[string]bool   // the same
	outdated  chan struct{}     // receives when it should be sent its node's Pods
}

func (a *agent) set(r resource.Report) {
	a.pods, a.capturing = r.Pods, map[string]bool{}
	for _, uid := range r.Capturing {
		a.capturing[uid] = true
	}
}

// OnChange sets the function that is called, with no lock held, when Err or Capturing may have a new result for a Pod.
// Call it before SetTable.
func (a *Agents) OnChange(f func(namespace, name string)) { a.onChange = f }

// Assign adds or replaces a Pod, and sends it to its node's agents.
func (a *Agents) Assign(nodeName string, pod route.AgentPod) {
	a.update(nodeName, func(n *node) {
		if !reflect.DeepEqual(n.pods[pod.UID], pod) {
			n.pods[pod.UID] = pod
			n.markOutdated()
		}
	})
}

// Unassign removes a Pod.
func (a *Agents) Unassign(nodeName, uid string) {
	a.update(nodeName, func(n *node) {
		delete(n.pods, uid)
		n.markOutdated()
	})
}

// Err returns nil if any agent of the node serves the Pod, and otherwise the newest one's reason.
func (a *Agents) Err(nodeName, uid string) (err error) {
	a.update(nodeName, func(n *node) {
		switch problem, reported := n.status(uid); {
		case len(n.agents) == 0:
			err = fmt.Errorf("no agent is connected from node %q: see whether the agents' DaemonSet has a running Pod there", nodeName)
		case !reported:
			err = fmt.Errorf("the agent on node %q hasn't reported on the Pod", nodeName)
		case problem != "":
			err = fmt.Errorf("the agent on node %q can't serve the Pod: %.*q", nodeName, resource.MaxProblemLength, problem)
		}
	})
	return err
}

// Capturing reports whether any agent of the node captures the Pod's outbound datagrams.
func (a *Agents) Capturing(nodeName, uid string) (capturing bool) {
	a.update(nodeName, func(n *node) { capturing = n.capturing(uid) })
	return capturing
}

// update calls f with a node, under the lock.
func (a *Agents) update(name string, f func(*node)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	n := a.nodes[name]
	if n == nil {
		n = &node{pods: map[string]route.AgentPod{}}
		a.nodes[name] = n
	}
	if f(n); len(n.pods) == 0 && len(n.agents) == 0 {
		delete(a.nodes, name)
	}
}

// updateAgents is update for a change to a node's agents or their reports. It calls onChange for the Pods that this affects.
func (a *Agents) updateAgents(name string, f func(*node)) {
	var changed []route.AgentPod
	a.update(name, func(n *node) {
		before := node{}
		for _, old := range n.agents {
			before.agents = append(before.agents, &agent{pods: old.pods, capturing: old.capturing})
		}
		f(n)
		for uid, pod := range n.pods {
			oldProblem, wasReported := before.status(uid)
			problem, reported := n.status(uid)
			if problem != oldProblem || reported != wasReported || len(n.agents) != len(before.agents) && !reported ||
				n.capturing(uid) != before.capturing(uid) {
				changed = append(changed, pod)
			}
		}
	})
	for _, pod := range changed {
		a.onChange(pod.Namespace, pod.Name)
	}
}

func (a *Agents) connect(first resource.Report) *agent {
	connected := &agent{node: first.Node, outdated: make(chan struct{}, 1)}
	connected.set(first)
	connected.outdated <- struct{}{}
	a.updateAgents(first.Node, func(n *node) { n.agents = append(n.agents, connected) })
	return connected
}

func (a *Agents) record(from *agent, r resource.Report) {
	a.updateAgents(from.node, func(*node) { from.set(r) })
}

func (a *Agents) disconnect(gone *agent) {
	a.updateAgents(gone.node, func(n *node) {
		n.agents = slices.DeleteFunc(n.agents, func(other *agent) bool { return other == gone })
	})
}

func (a *Agents) assignment(to *agent) *resource.Assignment {
	var list resource.Assignment
	a.update(to.node, func(n *node) {
		for _, uid := range slices.Sorted(maps.Keys(n.pods)) {
			pod := n.pods[uid]
			pod.ServedByAnother = slices.ContainsFunc(n.agents, func(other *agent) bool {
				problem, reported := other.pods[uid]
				return other != to && reported && problem == ""
			})
			list.Pods = append(list.Pods, pod)
		}
	})
	return &list
}

func (a *Agents) count() (agents int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, n := range a.nodes {
		agents += len(n.agents)
	}
	return agents
}

// status combines the agents' reports on a Pod. problem is empty if any of them serves it.
func (n *node) status(uid string) (problem string, reported bool) {
	for _, a := range n.agents {
		if text, ok := a.pods[uid]; ok && (!reported || problem != "") {
			problem, reported = text, true
		}
	}
	return problem, reported
}

func (n *node) capturing(uid string) bool {
	return slices.ContainsFunc(n.agents, func(a *agent) bool { return a.capturing[uid] })
}

func (n *node) markOutdated() {
	for _, a := range n.agents {
		select {
		case a.outdated <- struct{}{}:
		default:
		}
	}
}
