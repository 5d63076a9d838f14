package kerneltcp

import (
	"net/netip"
	"time"

	"gameserver.relay/relay/internal/forward/control"
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/nat"
	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/wire/encap"
)

const (
	// minLifetime is how long an agent keeps a silent connection, and so how long a player whose edge has died has to send something.
	minLifetime = 5 * time.Minute

	// A player who has sent for this long with no reply may have come back from another edge, where the replies still go.
	suspectSilence = 150 * time.Millisecond
	agentCheck     = time.Second
)

// agent is the state of a connection whose server has one.
type agent struct {
	tenant     string
	request    *control.Request // may be nil
	renewedFor time.Duration    // the player's last segment when the agent was last asked
	suspected  bool             // the replies seemed to go elsewhere at the last check too
}

// askAgent has the agent translate a new connection, or move one to this edge, before its segment is sent on.
func (c *conn) askAgent(e *nat.Event) {
	request := encap.Resume
	if e.Opens() {
		request = encap.Map
	}
	c.agent = &agent{tenant: c.listener.gate.Route.Tenant}
	c.ask(request, e.Seq, e.Ack, func(answer *encap.Message) {
		if answer != nil && answer.Result == encap.Done {
			c.begin(e)
			return
		}
		// The host resets a connection that it doesn't know, so it gets only those that nobody can resume.
		if c.remove(meter.EndFailed); e.Opens() || answer != nil && answer.Result != encap.Refused {
			c.listener.splice(e, errNoAgent)
		}
	})
}

func (c *conn) ask(request encap.MessageType, seq, ack uint32, done func(*encap.Message)) {
	w := c.listener.worker
	c.agent.request.Cancel()
	c.agent.request = w.client.Pod(c.agent.tenant, c.toServer.Destination).Ask(encap.Message{
		Type: request, Protocol: route.TCP, Resumable: true, Edge: c.toServer.Source, Player: c.fromPlayer.Source,
		GamePort: c.backend.Port(), Lifetime: max(4*w.options.Keepalive, minLifetime), Seq: seq, Ack: ack,
	}, done)
}

// checkAgent asks for the replies again if they seem to go elsewhere, and returns when to look next.
// If the player has been silent since, they may have left for another edge instead.
func (c *conn) checkAgent(now time.Duration) time.Duration {
	sent := c.player.LastSeen
	suspect := sent > c.agent.renewedFor && sent > c.server.LastSeen+suspectSilence && now < sent+2*agentCheck
	// The server is given a moment to answer the last segment. A player who never pauses for that long leaves it until the next check.
	if suspect && (now > sent+suspectSilence/3 || c.agent.suspected) {
		c.agent.renewedFor = sent
		c.ask(encap.Resume, c.player.Next, c.player.Ack, func(*encap.Message) {})
	}
	c.agent.suspected = suspect
	return now + agentCheck
}

func agentsOf(r *route.Route) (agents []netip.AddrPort) {
	if r.Policy.Sidecar.On() {
		for _, backend := range r.AllBackends() {
			agents = append(agents, r.Policy.DialAddr(backend))
		}
	}
	return agents
}

// setAgents tells the program where the route's agents are. Several routes can have the same one.
func (l *Listener) setAgents(agents []netip.AddrPort) {
	w := l.worker
	for _, agent := range agents {
		if w.agents[agent]++; w.agents[agent] == 1 {
			_ = w.program.SetAgent(agent, true) // without that, only a restart of this edge can reset its connections
		}
	}
	for _, agent := range l.agents {
		if w.agents[agent]--; w.agents[agent] == 0 {
			delete(w.agents, agent)
			_ = w.program.SetAgent(agent, false)
		}
	}
	l.agents = agents
}
