package check

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/controller/event"
	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/tool/remote"
)

var errNoAgentGiven = errors.New("no --admin is an agent's admin port")

// agent is what one agent said about itself and the server's Pod.
type agent struct {
	name   string
	status api.Agent
	pod    api.AgentPod // zero if the agent doesn't list it
	err    error
}

// readAgents reads all the clients at once.
func (c *checker) readAgents(ctx context.Context, clients []*api.Client) []agent {
	agents := make([]agent, len(clients))
	var reading sync.WaitGroup
	for i, client := range clients {
		reading.Go(func() {
			a := agent{name: client.Name}
			a.status, a.err = client.Agent(ctx)
			if j := slices.IndexFunc(a.status.Pods, func(p api.AgentPod) bool { return p.Name == c.Server.String() }); j >= 0 {
				a.pod = a.status.Pods[j]
			}
			agents[i] = a
		})
	}
	reading.Wait()
	return agents
}

// separateAgents takes the agents out of the --admin addresses, since they would pass for edges.
func (c *checker) separateAgents(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	var edges []*api.Client
	for i, a := range c.readAgents(ctx, c.direct) {
		if a.err == nil {
			c.directAgents = append(c.directAgents, a)
		} else {
			edges = append(edges, c.direct[i])
		}
	}
	c.direct = edges
}

// nodeAgents reads the agents on the server's node. Only of the chart's install is it known that there are none.
func (c *checker) nodeAgents(ctx context.Context) ([]agent, error) {
	switch {
	case c.directAgents != nil:
		return c.directAgents, nil
	case c.direct != nil && c.install.settings == nil:
		return nil, errNoAgentGiven
	case c.install.Namespace == "":
		return nil, errNoNamespace
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	pods, err := c.cluster.Agents(ctx, c.install.Install, c.server.PodObject.Spec.NodeName)
	var clients []*api.Client
	for _, pod := range pods {
		clients = append(clients, pod.Client)
	}
	return c.readAgents(ctx, clients), err
}

// storedAgentOption returns what the controller has decided, from the server's RelayPort or RelayRoute.
func (c *checker) storedAgentOption(ctx context.Context) (on, found bool) {
	if c.install.Namespace == "" {
		return false, false
	}
	resource, name := "relayroutes", c.Server.Namespace+"."+c.Server.Name
	if len(c.install.ports) > 0 {
		resource, name = "relayports", fmt.Sprint(c.install.ports[0].Port)
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	objects := c.dynamic.Resource(schema.GroupVersionResource{Group: "gameserver.relay", Version: "v1", Resource: resource})
	stored, err := objects.Namespace(c.install.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return false, false
	}
	options, _, _ := unstructured.NestedString(stored.Object, "spec", "policy", "route")
	return slices.Contains(strings.Fields(options), "agent=true"), true
}

// hasAgent reports whether the server is meant to have the agent. With nothing stored, it goes by what can be seen.
func (c *checker) hasAgent(ctx context.Context) bool {
	if c.dedicated != nil || c.server.Pod.HostNetwork {
		return false
	}
	if on, found := c.storedAgentOption(ctx); found {
		return on
	}
	if on, known := c.boolOption("agent"); known && c.server.Options["agent"] != "" {
		return on
	}
	if c.routeLacksSidecar(ctx) {
		return false
	}
	_, waited := c.lastWarning(event.ReasonAgentUnavailable)
	return waited || slices.ContainsFunc(c.directAgents, func(a agent) bool { return a.pod.Name != "" })
}

// routeLacksSidecar reports whether the edges are known to forward straight to the game. To them, an agent is a sidecar.
func (c *checker) routeLacksSidecar(ctx context.Context) bool {
	r := c.anyRoute(ctx)
	if r == nil {
		return false
	}
	policy, err := route.ParsePolicy(r.Options)
	return err == nil && !policy.Sidecar.On()
}

// agentsAreOff reports whether the install is known to have no agents.
func (c *checker) agentsAreOff() bool {
	return c.install.settings != nil && !c.install.settings.Agents && c.directAgents == nil
}

// turnOnAgentsFix is the advice for a server that asks for the agent in an install that has none.
func (c *checker) turnOnAgentsFix() string {
	return "set the chart's agent.enabled (--agents), or: " + c.andTemplate(c.kubectl("annotate", "--overwrite", discovery.Prefix+"agent=false"))
}

func (c *checker) agentServesIt(ctx context.Context) Finding {
	// A server keeps the port that it had when the install's agents were turned off.
	if _, refused := c.lastWarning(event.ReasonAgentUnavailable); c.agentsAreOff() || refused && c.routeLacksSidecar(ctx) {
		return finding(Degraded, "players can connect, but the game sees an edge's address").warn("it asks for the agent, and the install has none: %s", c.turnOnAgentsFix())
	}
	agents, err := c.nodeAgents(ctx)
	// During an upgrade a node has two agents, and one that serves is enough.
	for _, state := range []string{api.PodServing, api.PodFailed, api.PodStandby} {
		if i := slices.IndexFunc(agents, func(a agent) bool { return a.pod.State == state }); i >= 0 {
			return c.describeAgent(agents[i])
		}
	}
	stopped := func(a agent) bool { return errors.Is(a.err, remote.ErrNotRunning) }
	running := slices.DeleteFunc(slices.Clone(agents), stopped)
	for _, a := range running {
		if a.err != nil {
			err = a.err
		}
	}
	switch node := c.server.PodObject.Spec.NodeName; {
	case err != nil:
		return c.withoutAgents(err)
	case len(agents) == 0:
		return failed("its node, %s, has no agent", node).
			fix("let the chart's agent.nodeSelector, agent.affinity and agent.tolerations cover that node, or see why no Pod is made: %s describe daemonset %s-agent", c.install.kubectl(), c.install.Name)
	case len(running) == 0:
		return failed("the agent on its node, %s, is down: %v", node, agents[0].err).fix("see why: %s describe pod %s", c.install.kubectl(), agents[0].name)
	}
	return c.explainUnlisted(ctx, running[0])
}

// describeAgent is for an agent that lists the Pod.
func (c *checker) describeAgent(a agent) Finding {
	switch pod := a.pod; {
	case pod.State == api.PodFailed:
		return failed("%s can't serve its Pod: %s", a.name, pod.Error).fix("%s", c.agentFix(a))
	case pod.State == api.PodStandby:
		return passed("by another agent, for which %s stands by", a.name)
	case pod.Path != api.Kernel:
		return passed("by %s, in userspace", a.name).note("the kernel doesn't translate its sessions: %s", pod.PathReason)
	}
	f := passed("by %s, with %d of %d sessions in the kernel", a.name, a.pod.KernelSessions, a.pod.Sessions)
	if a.pod.PathReason != "" {
		f = f.note("why the last session stayed in userspace: %s", a.pod.PathReason)
	}
	return f
}

func (c *checker) agentFix(a agent) string {
	return fmt.Sprintf("see that nothing in the Pod has port 9359, as a sidecar would, and that the agent has the chart's privileges; then %s", c.agentLog(a))
}

// explainUnlisted is for an agent that runs, and doesn't know of the Pod.
func (c *checker) explainUnlisted(ctx context.Context, a agent) Finding {
	f := failed("%s hasn't been told to serve its Pod", a.name)
	switch xds := a.status.XDS; {
	case a.status.Draining:
		return failed("%s is draining, and takes no new Pod", a.name).fix("check again once the next agent has started")
	case xds != nil && !xds.Connected && !c.hasNoLeader(ctx):
		return f.note("it isn't connected to the controller").fix("look for a wrong --xds, a NetworkPolicy or a certificate: %s", c.agentLog(a))
	}
	if e, ok := c.lastWarning(event.ReasonAgentUnavailable); ok {
		f = f.note("%s", formatEvent(e))
	}
	return c.explainNotReconciled(ctx, f)
}

// withoutAgents goes by what the controller has said, since the agents can't be read.
func (c *checker) withoutAgents(unreadable error) Finding {
	e, unavailable := c.lastWarning(event.ReasonAgentUnavailable)
	switch {
	case c.server.Published.Ready == "true":
		f := passed("going by its ready label, which waits for the agent").note("its agent can't be read: %v", unreadable)
		if unavailable { // the label stays when an agent goes, and no Event says that it is back
			f = f.warn("its agent may be down: %s", formatEvent(e))
		}
		return f
	case unavailable:
		return failed("%s", formatEvent(e)).
			fix("see that an agent runs on its node, and read that one's log: %s get pods -l %s --field-selector spec.nodeName=%s", c.install.kubectl(), remote.AgentSelector, c.server.PodObject.Spec.NodeName)
	case remote.Forbidden(unreadable):
		return unknown("%v", unreadable).fix("reading the agent takes the rights to list pods and create pods/portforward in its namespace, or --admin HOST:PORT")
	}
	return unknown("%v", unreadable).fix("check again, or pass the agent's admin port as another --admin")
}

// agentLog says where to read an agent's log.
func (c *checker) agentLog(a agent) string {
	if c.directAgents != nil {
		return "read the log of `relay agent`"
	}
	return "read its log: " + c.install.kubectl() + " logs " + a.name + " --tail=50"
}
