package route

import (
	"fmt"
	"slices"
	"strings"
)

// MaxAgentContainers bounds an AgentPod's containers. Any one of them leads to its network namespace.
const MaxAgentContainers = 8

// AgentPod is a Pod that the agent on its node is to serve.
type AgentPod struct {
	UID       string `json:"uid"`
	Namespace string `json:"namespace"` // which is also its tenant
	Name      string `json:"name"`

	// Containers are the runtime's IDs of its running containers, by which the agent finds its network namespace.
	Containers []string `json:"containers"`

	// ServedByAnother says that another agent on the node served it when the list was sent. The sink sets it.
	ServedByAnother bool `json:"servedByAnother,omitempty"`
}

// AgentSink passes Pods on to the agents of their nodes. It is safe for concurrent use.
type AgentSink interface {
	// Assign adds a Pod to a node's list, or replaces the one that has its UID. The sink keeps its slices.
	Assign(node string, pod AgentPod)

	// Unassign takes a Pod off a node's list.
	Unassign(node, uid string)

	// Err says why no agent serves a Pod, or returns nil if one does.
	Err(node, uid string) error

	// Capturing reports whether an agent captures a Pod's outbound datagrams, for an edge to send.
	Capturing(node, uid string) bool
}

// IsContainerID reports whether text is 64 hexadecimal digits, as the IDs of containerd, CRI-O and Docker are.
func IsContainerID(text string) bool {
	return len(text) == 64 && strings.Trim(text, "0123456789abcdef") == ""
}

// CheckAgentPods refuses a list that no controller would make. A Pod
// without a namespace would be served with the key of the whole install.
func CheckAgentPods(pods []AgentPod) error {
	seen := map[string]bool{}
	for i, p := range pods {
		switch {
		case p.UID == "" || p.Namespace == "" || p.Name == "":
			return fmt.Errorf("pods[%d] lacks its uid, namespace or name", i)
		case seen[p.UID]:
			return fmt.Errorf("pods[%d] has the uid of an earlier one", i)
		case len(p.Containers) > MaxAgentContainers || slices.ContainsFunc(p.Containers, func(id string) bool { return !IsContainerID(id) }):
			return fmt.Errorf("pods[%d].containers must be at most %d IDs of 64 hexadecimal digits", i, MaxAgentContainers)
		}
		seen[p.UID] = true
	}
	return nil
}
