package agent

import (
	"cmp"
	"fmt"

	"gameserver.relay/relay/internal/forward"
	"gameserver.relay/relay/internal/forward/sidecar"
)

// State is what an Agent is doing for a Pod.
type State string

// The states.
const (
	Serving  State = "serving"
	Standby  State = "standby"  // another agent serves it, until that one is told to stop
	Draining State = "draining" // it has left the list, a successor has it, or the agent is stopping, and sessions may be left
	Failed   State = "failed"
)

// States lists every State.
var States = []State{Serving, Standby, Draining, Failed}

// Status is the state of one Pod.
type Status struct {
	ID, Name string
	State    State
	Err      error // when Failed

	Capturing bool // an edge is getting its outbound datagrams

	Sessions       int64
	KernelSessions int64 // of those
	Translates     bool  // its kernel takes the sessions that it can
	Userspace      error // why it doesn't, or else why the last session that it couldn't take is in userspace
}

// tracked is the part of a Status that changes only under the Agent's lock, and the way to the rest.
type tracked struct {
	Status
	served   *sidecar.Pod // may be nil
	released bool
}

func (p *pod) track() tracked {
	return tracked{Status{ID: p.ID, Name: p.Name, State: p.state, Err: p.err, Capturing: p.served != nil && p.served.Capturing()}, p.served, p.released}
}

func (t tracked) equal(o tracked) bool {
	return t.ID == o.ID && t.State == o.State && t.Capturing == o.Capturing && fmt.Sprint(t.Err) == fmt.Sprint(o.Err)
}

func (t tracked) complete(f *forward.Forwarder) Status {
	s := t.Status
	if t.served == nil {
		return s
	}
	kernel, reason := t.served.Kernel()
	if s.Translates, s.Userspace = reason == nil, cmp.Or(reason, kernel.LastRefusal); !t.released {
		s.KernelSessions = kernel.Sessions
	}
	s.Sessions = s.KernelSessions + f.PodSessions(t.ID, t.served)
	return s
}

// Pods returns the status of each Pod, in order of name.
func (a *Agent) Pods() (all []Status) {
	for _, t := range *a.statuses.Load() {
		all = append(all, t.complete(a.options.Forwarder))
	}
	return all
}
