package admin

import (
	"net/http"

	"gameserver.relay/relay/internal/admin/access"
	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/agent"
	"gameserver.relay/relay/internal/version"
)

// TrackAgent adds an agent's metrics, and /pods.
func (s *Server) TrackAgent(a *agent.Agent) {
	s.TrackPods(a.Pods)
	s.handle("/pods", access.AllowList, func(w http.ResponseWriter, _ *http.Request) {
		body := api.Agent{
			Version: version.String(), Started: s.started, Ready: s.Ready(), Draining: s.Draining != nil && s.Draining(),
			XDS: s.xds(), Pods: []api.AgentPod{},
		}
		for _, p := range a.Pods() {
			body.Pods = append(body.Pods, podOf(&p))
		}
		writeJSON(w, body)
	})
}

func podOf(p *agent.Status) api.AgentPod {
	pod := api.AgentPod{
		Name: p.Name, State: string(p.State), Error: textOf(p.Err), PathReason: textOf(p.Userspace),
		Sessions: p.Sessions, KernelSessions: p.KernelSessions,
	}
	if p.Translates {
		pod.Path = api.Kernel
	} else if p.Userspace != nil {
		pod.Path = api.Userspace
	}
	return pod
}
