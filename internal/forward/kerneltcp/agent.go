package kerneltcp

import (
	"time"

	"gameserver.relay/relay/internal/forward/control"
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
}

// askAgent has the agent translate a new connection, or move one to this edge, before its segment is sent on.
func (c *conn) askAgent(e *nat.Event) {
	request := encap.Resume
	if e.Opens() {
		request = encap.Map
	}
	c.agent = &agent{tenant: c.listener.gate.Route.Tenant}
	c.ask(request, func(answer *encap.Message) {
		if answer != nil && answer.Result == encap.Done {
			c.begin(e)
			return
		}
		// An agent that is silent may be restarting, and the host would reset a connection that it knows.
		if c.remove(); answer != nil || e.Opens() {
			c.listener.splice(e, errNoAgent)
		}
	})
}

func (c *conn) ask(request encap.MessageType, done func(*encap.Message)) {
	w := c.listener.worker
	c.agent.request.Cancel()
	c.agent.request = w.client.Pod(c.agent.tenant, c.toServer.Destination).Ask(encap.Message{
		Type: request, Protocol: route.TCP, Resumable: true, Edge: c.toServer.Source, Player: c.fromPlayer.Source,
		GamePort: c.backend.Port(), Lifetime: max(4*w.options.Keepalive, minLifetime),
	}, done)
}

// checkAgent asks for the replies again if they seem to go elsewhere, and returns when to look next.
func (c *conn) checkAgent(now time.Duration) time.Duration {
	if sent := c.player.LastSeen; sent > c.agent.renewedFor && sent > c.server.LastSeen+suspectSilence && now > sent+suspectSilence/3 {
		c.agent.renewedFor = sent
		c.ask(encap.Resume, func(*encap.Message) {})
	}
	return now + agentCheck
}
