package metrics

import (
	"gameserver.relay/relay/internal/agent"
)

// TrackPods adds the metrics of an agent.
func (r *Registry) TrackPods(pods func() []agent.Status) {
	podsDesc := describe("relay_agent_pods", "The agent's Pods.", "state")
	kernelDesc := describe("relay_agent_kernel_sessions", "UDP sessions and TCP connections that the Pods' kernels translate.")
	r.register(func(out scrape) {
		states, sessions := map[agent.State]int{}, int64(0)
		for _, p := range pods() {
			states[p.State]++
			sessions += p.KernelSessions
		}
		for _, state := range agent.States {
			out.gauge(podsDesc, float64(states[state]), string(state))
		}
		out.gauge(kernelDesc, float64(sessions))
	})
}
