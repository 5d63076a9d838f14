package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"gameserver.relay/relay/internal/agent"
	"gameserver.relay/relay/internal/agent/locate"
	"gameserver.relay/relay/internal/route"
)

var errNoList = errors.New("waiting for the first list of Pods")

// checkPods returns an error if the agent can serve none of its Pods, and the fault seems to be its own.
// A rollout stops a node's old agent once the new one is ready, so a broken one must not get that far.
//
// A tenant must not be able to stop a rollout. So a Pod counts only if the agent was denied access, or if another agent
// does serve it. That also tells an agent with another key from a game that has the port, neither of which answers.
func checkPods(listed []route.AgentPod, pods []agent.Status) (fault error) {
	for _, pod := range pods {
		switch {
		case pod.State == agent.Serving || pod.State == agent.Standby:
			return nil
		case pod.State != agent.Failed || locate.TenantCanCause(pod.Err):
		case errors.Is(pod.Err, fs.ErrPermission) || slices.ContainsFunc(listed, func(p route.AgentPod) bool { return p.UID == pod.ID && p.ServedByAnother }):
			fault = fmt.Errorf("none of the node's Pods can be served: %w", pod.Err)
		}
	}
	return fault
}
