package route

import "net/netip"

// AgentPod is a Pod that the agent on its node is to serve.
type AgentPod struct {
	UID       string       `json:"uid"`
	Namespace string       `json:"namespace"` // which is also its tenant
	Name      string       `json:"name"`
	IPs       []netip.Addr `json:"ips"`

	// Containers are the runtime's IDs of its running containers, by which the agent finds its network namespace.
	Containers []string `json:"containers"`
}
