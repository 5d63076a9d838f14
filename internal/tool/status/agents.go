package status

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/tool/remote"
)

// maxAgentRows is the most agents that the table lists. With more, it has only those that need attention.
const maxAgentRows = 10

// The states of an agent, besides standby, stopped and unknown.
const (
	ready    = "ready"
	starting = "starting"
	draining = "draining"
	stale    = "stale"
	notRead  = "not read"
)

// Agent is one process of `relay agent`.
type Agent struct {
	Name    string    `json:"name"`
	Node    string    `json:"node,omitempty"`
	State   string    `json:"state"`
	Error   string    `json:"error,omitempty"` // why it couldn't be read
	Version string    `json:"version,omitempty"`
	Started time.Time `json:"started,omitzero"`

	// These count all its Pods.
	Served         int   `json:"served"`
	Failed         int   `json:"failed"`
	Sessions       int64 `json:"sessions"`
	KernelSessions int64 `json:"kernel_sessions"`

	Pods []api.AgentPod `json:"pods,omitempty"` // in a server's report, only that server's
}

func (a agentSample) agents(server string) (agents []Agent) {
	for _, r := range a.readings {
		agent := Agent{Name: r.name, Node: r.node, State: r.state()}
		if r.err != nil {
			agent.Error = r.err.Error()
		} else if r.status != nil {
			agent.Version, agent.Started = r.status.Version, r.status.Started
			for _, pod := range r.status.Pods {
				agent.count(pod)
				// With --netns, a Pod is named by a path, which says nothing of its server.
				if _, ours := a.serverPods[pod.Name]; server == "" || ours || pod.Name == server || r.status.XDS == nil {
					agent.Pods = append(agent.Pods, pod)
				}
			}
		}
		agents = append(agents, agent)
	}
	return agents
}

func (a *Agent) count(pod api.AgentPod) {
	a.Sessions += pod.Sessions
	a.KernelSessions += pod.KernelSessions
	switch pod.State {
	case api.PodServing:
		a.Served++
	case api.PodFailed:
		a.Failed++
	}
}

func (r agentReading) state() string {
	switch s := r.status; {
	case errors.Is(r.err, remote.ErrNotRunning):
		return stopped
	case r.err != nil:
		return unknown
	case s == nil:
		return notRead
	case s.Draining:
		return draining
	case !s.Ready:
		return starting
	case s.XDS != nil && !s.XDS.Connected:
		return stale
	case slices.ContainsFunc(s.Pods, func(pod api.AgentPod) bool { return pod.State == api.PodStandby }):
		return standby
	}
	return ready
}

func (r Report) agents() string {
	var (
		t                = table{{"AGENT", "NODE", "STATE", "VERSION", "AGE", "PODS", "SESSIONS", "IN KERNEL"}}
		folded, unlisted int
		unread           int
		total            Agent // of the folded ones
	)
	for _, a := range r.Agents {
		switch {
		case a.State == notRead:
			unread++
		case len(r.Agents) > maxAgentRows && a.State == ready && a.Failed == 0:
			folded++
			total.Served, total.Sessions, total.KernelSessions = total.Served+a.Served, total.Sessions+a.Sessions, total.KernelSessions+a.KernelSessions
		case len(t) > maxAgentRows:
			unlisted++
		case a.Error != "":
			t.add(a.Name, a.Node, a.State, "", "", "", "", "")
		default:
			pods := fmt.Sprint(a.Served)
			if a.Failed > 0 {
				pods += fmt.Sprintf(", and %d failed", a.Failed)
			}
			t.add(a.Name, a.Node, a.State, a.Version, age(a.Started), pods, fmt.Sprint(a.Sessions), fmt.Sprint(a.KernelSessions))
		}
	}
	var text strings.Builder
	text.WriteString(t.String())
	if unlisted > 0 {
		fmt.Fprintf(&text, "Other agents that need attention: %d, which -o json lists\n", unlisted)
	}
	if folded > 0 {
		fmt.Fprintf(&text, "Agents that are ready: %d of %d, with %d Pods and %d sessions, %d of them in the kernel\n", folded, len(r.Agents), total.Served, total.Sessions, total.KernelSessions)
	}
	if unread > 0 {
		fmt.Fprintf(&text, "Agents that weren't read: %d of %d. Name a server to read its agent.\n", unread, len(r.Agents))
	}
	return text.String()
}

// agentPods lists a server's Pods, or those of the agents that --admin named. A whole install has too many.
func (r Report) agentPods() string {
	t := table{{"POD", "AGENT", "STATE", "PATH", "SESSIONS", "IN KERNEL", "WHY IN USERSPACE"}}
	for _, a := range r.Agents {
		for _, pod := range a.Pods {
			if r.Server != "" || r.Install == "" {
				t.add(pod.Name, a.Name, pod.State, pod.Path, fmt.Sprint(pod.Sessions), fmt.Sprint(pod.KernelSessions), pod.PathReason)
			}
		}
	}
	return t.String()
}

func (r *Report) diagnoseAgents(errs ...error) {
	var failures, disconnected, unreadable []string
	for _, a := range r.Agents {
		for _, pod := range a.Pods {
			if pod.State == api.PodFailed {
				failures = append(failures, fmt.Sprintf("the agent %s can't serve %s: %s", a.Name, pod.Name, pod.Error))
			}
		}
		if a.State == stale {
			disconnected = append(disconnected, "the agent "+a.Name+" isn't connected to a controller, so it serves no new Pod")
		} else if a.Error != "" {
			unreadable = append(unreadable, "an agent can't be read: "+a.Error)
		}
	}
	r.Errors = append(r.Errors, firstOf(failures, "%d more Pods have failed")...)
	r.Errors = append(r.Errors, firstOf(disconnected, "%d more agents aren't connected")...)
	r.Warnings = append(r.Warnings, firstOf(unreadable, "%d more agents can't be read")...)
	for _, err := range errs {
		if err != nil {
			r.warn("%v", err)
		}
	}
}

// firstOf shortens a list of problems. The format is that of a last one, which counts the rest.
func firstOf(problems []string, format string) []string {
	if more := len(problems) - maxListed; more > 0 {
		return append(problems[:maxListed], fmt.Sprintf(format, more))
	}
	return problems
}
