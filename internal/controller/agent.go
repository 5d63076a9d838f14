package controller

import (
	"time"

	"gameserver.relay/relay/internal/controller/event"
	"gameserver.relay/relay/internal/controller/expose"
	"gameserver.relay/relay/internal/controller/publish"
	"gameserver.relay/relay/internal/discovery"
)

// agentLossGrace is how long a server stays ready without its agent. It outlasts the replacement of the agent's Pod.
const agentLossGrace = time.Minute

// RecheckAgent tells the controller that the agents' report on a Pod may have changed.
func (c *Controller) RecheckAgent(namespace, name string) {
	c.serverChanged(discovery.Key{Namespace: namespace, Name: name})
}

// checkAgent keeps a server from being published until its agent serves it. One that is
// ready already stays so for agentLossGrace, since its agent is probably on its way back.
func (c *Controller) checkAgent(s *expose.Snapshot, e *expose.Exposure) error {
	var err error
	if (e.UsesAgent || e.Desired.Agent()) && s.Object != nil && s.Pod.Runs(s.Server.UID) {
		err = c.env.AgentErr(s.Pod)
	}
	age := c.noAgent.observe(s.Key, err != nil)
	if err == nil {
		return nil
	}
	// A published server that is opting in keeps its earlier route, which needs no agent.
	if published := s.Server.Published; e.UsesAgent || published.Endpoint == "" {
		e.AgentLost = c.outlasts(s.Key, age, agentLossGrace)
		e.Unrouted = e.Unrouted || e.AgentLost || published.Ready != "true" || !publish.Valid(s.Server, e.Reachable)
	}
	if !c.outlasts(s.Key, age, unavailableGrace) {
		return nil
	}
	return event.Warn(event.ReasonAgentUnavailable, err)
}
