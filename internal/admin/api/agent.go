package api

import "time"

// Agent is the body of GET /pods, which only an agent serves.
type Agent struct {
	Version  string     `json:"version"`
	Started  time.Time  `json:"started"`
	Ready    bool       `json:"ready"`
	Draining bool       `json:"draining"`
	XDS      *XDS       `json:"xds,omitempty"` // absent with --netns
	Pods     []AgentPod `json:"pods"`
}

// AgentPod is one network namespace of an agent's.
type AgentPod struct {
	Name       string `json:"name"`  // NAMESPACE/NAME, or the path that --netns gave
	State      string `json:"state"` // one of the states below
	Error      string `json:"error,omitempty"`
	Path       string `json:"path,omitempty"`        // Kernel or Userspace, while it is served
	PathReason string `json:"path_reason,omitempty"` // why all sessions are in userspace, or else why the last such one was

	Sessions       int64 `json:"sessions"`
	KernelSessions int64 `json:"kernel_sessions"` // of those
}

// The states of an agent's Pod.
const (
	PodServing  = "serving"
	PodStandby  = "standby"  // another agent serves it, until that one is told to stop
	PodDraining = "draining" // it has opted out, or another agent has taken it over, and sessions are left
	PodFailed   = "failed"
)
