package agent

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"gameserver.relay/relay/internal/agent"
	"gameserver.relay/relay/internal/agent/locate"
	"gameserver.relay/relay/internal/route"
)

func TestOnlyTheAgentsOwnFaultKeepsItUnready(t *testing.T) {
	listed := []route.AgentPod{{UID: "served", ServedByAnother: true}, {UID: "unserved"}}
	_, notRunning := new(locate.Finder).Open(route.AgentPod{})
	failed := func(id string, err error) agent.Status {
		return agent.Status{ID: id, State: agent.Failed, Err: fmt.Errorf("wrapped: %w", err)}
	}
	denied := failed("unserved", syscall.EACCES)
	for name, c := range map[string]struct {
		pods []agent.Status
		want error
	}{
		"no Pods":             {nil, nil},
		"a security module":   {[]agent.Status{denied, {State: agent.Draining}}, syscall.EACCES},
		"another key":         {[]agent.Status{failed("served", syscall.EADDRINUSE)}, syscall.EADDRINUSE},
		"a game on the port":  {[]agent.Status{failed("unserved", syscall.EADDRINUSE)}, nil},
		"a game that crashed": {[]agent.Status{failed("served", notRunning)}, nil},
		"one Pod served":      {[]agent.Status{denied, {State: agent.Serving}}, nil},
		"one Pod on standby":  {[]agent.Status{{State: agent.Standby}, denied}, nil},
	} {
		assert.ErrorIs(t, checkPods(listed, c.pods), c.want, name)
	}
}
