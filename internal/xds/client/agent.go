package client

import (
	"context"
	"fmt"
	"maps"
	"sync"

	"google.golang.org/grpc"

	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/xds/resource"
)

// Agent gets a node's Pods from the controller, and tells it which of them are served.
type Agent struct {
	*follower
	apply func([]route.AgentPod)

	mu       sync.Mutex
	problems map[string]string // replaced, and never modified
	outdated chan struct{}     // closed when problems is replaced
}

// NewAgent returns a client that is not yet running. Run calls apply with each whole list of Pods.
func NewAgent(o Options, apply func([]route.AgentPod)) *Agent {
	a := &Agent{apply: apply, outdated: make(chan struct{})}
	a.follower = newFollower(o, "pods", a.streamPods)
	return a
}

// Report sets what this leader and later ones are told. It has an entry for each
// Pod that the agent knows, by UID, which is nil if the Pod is served. It never blocks.
func (a *Agent) Report(pods map[string]error) {
	problems := make(map[string]string, len(pods))
	for uid, err := range pods {
		if problems[uid] = ""; err != nil {
			problems[uid] = fmt.Sprintf("%.*s", resource.MaxProblemLength, err)
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if !maps.Equal(problems, a.problems) {
		close(a.outdated)
		a.problems, a.outdated = problems, make(chan struct{})
	}
}

func (a *Agent) streamPods(ctx context.Context, conn *grpc.ClientConn, synced func(pods int)) error {
	stream, err := openNodeStream(ctx, conn, resource.AgentMethod)
	if err != nil {
		return err
	}
	go a.sendReports(ctx, stream)
	for {
		var list resource.Assignment
		if err := resource.Receive(stream, &list); err != nil {
			return err
		}
		a.apply(list.Pods)
		synced(len(list.Pods))
		synced = func(int) {}
	}
}

func (a *Agent) sendReports(ctx context.Context, stream resource.Stream) {
	for {
		a.mu.Lock()
		report, outdated := &resource.Report{Node: a.options.Node, Problems: a.problems}, a.outdated
		a.mu.Unlock()
		_ = resource.Send(stream, report) // on an error, Receive returns the cause
		select {
		case <-outdated:
		case <-ctx.Done():
			return
		}
	}
}
