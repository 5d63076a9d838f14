package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/agent"
	"gameserver.relay/relay/internal/agent/locate"
	"gameserver.relay/relay/internal/route"
)

// A rollout stops a node's old agent once the new one is ready. The checks here keep a broken one from getting that far.

var errNoList = errors.New("waiting for the first list of Pods")

// checkPrivileges finds what an agent in a cluster can tell that it lacks before it has any Pod.
func checkPrivileges() error {
	if os.Getpid() == 1 {
		return errors.New("the agent is process 1, so it can't see the node's processes: it needs hostPID")
	}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]); err != nil {
		return fmt.Errorf("read the agent's capabilities: %w", err)
	}
	var missing []string
	for name, bit := range map[string]int{
		"SYS_ADMIN": unix.CAP_SYS_ADMIN, "NET_ADMIN": unix.CAP_NET_ADMIN, "NET_RAW": unix.CAP_NET_RAW, "SYS_PTRACE": unix.CAP_SYS_PTRACE,
	} {
		if sets[0].Effective&(1<<bit) == 0 {
			missing = append(missing, name)
		}
	}
	if slices.Sort(missing); missing != nil {
		return fmt.Errorf("the agent lacks %s: run it as root with the chart's agent.securityContext.capabilities", strings.Join(missing, ", "))
	}
	return nil
}

// checkPods returns an error if the agent can serve none of its Pods, and the fault seems to be its own.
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
