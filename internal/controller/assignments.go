package controller

import (
	"context"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"gameserver.relay/relay/internal/controller/expose"
	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// optOutDelay is how long the edges get to learn a route that no longer leads to the agent.
const optOutDelay = 10 * time.Second

// assignments are the Pods that the agents have been given.
//
// A Pod that opts out stays on its node's list for optOutDelay, and then until an agent serves it.
// An agent removes its rules only from a Pod that it has heard of, and may be down at the moment of the opt-out.
type assignments struct {
	sink route.AgentSink

	mu       sync.Mutex
	byServer map[discovery.Key]assignment
}

type assignment struct {
	node, uid string
	optedOut  time.Time // zero while the server needs its agent
}

// needsAgent reports whether a server's routes lead to its agent, or will once that serves it.
func (c *Controller) needsAgent(s *expose.Snapshot) bool {
	if slices.ContainsFunc(s.Strategies, func(st expose.Strategy) bool { return st.UsesAgent(s) }) {
		return true
	}
	if s.Object == nil || !s.Live() || s.Pool == nil {
		return false
	}
	desired, _ := c.env.Desired(s)
	return desired.Agent()
}

// update follows the cached Pod of a server, which is the zero value if there is none.
func (a *assignments) update(key discovery.Key, pod discovery.Pod, needed bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	current, listed := a.byServer[key]
	if listed && pod.UID != "" && (string(pod.UID) != current.uid || pod.Finished) {
		a.remove(key)
		current, listed = assignment{}, false
	}
	switch {
	case needed:
		current.optedOut = time.Time{}
	case !listed:
		return
	case current.optedOut.IsZero():
		current.optedOut = time.Now()
	}
	if pod.Placement != nil {
		current.node, current.uid = pod.Placement.Node, string(pod.UID)
		a.sink.Assign(current.node, route.AgentPod{UID: current.uid, Namespace: key.Namespace, Name: key.Name, Containers: pod.Placement.Containers})
	}
	a.byServer[key] = current
}

func (a *assignments) get(key discovery.Key) assignment {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.byServer[key]
}

// drop takes a Pod off its node's list, unless its assignment has changed since get.
func (a *assignments) drop(key discovery.Key, seen assignment) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.byServer[key] == seen {
		a.remove(key)
	}
}

func (a *assignments) remove(key discovery.Key) {
	a.sink.Unassign(a.byServer[key].node, a.byServer[key].uid)
	delete(a.byServer, key)
}

// finishOptOut drops a Pod that no longer needs its agent, once it has gone or an agent is there to clean it.
func (c *Controller) finishOptOut(ctx context.Context, key discovery.Key) error {
	a := c.assignments.get(key)
	if a.optedOut.IsZero() {
		return nil
	}
	done := c.outlasts(key, time.Since(a.optedOut), optOutDelay) && c.env.Agents.Err(a.node, a.uid) == nil
	if _, pod := c.env.Cluster.Get(key); !done && string(pod.UID) != a.uid {
		// Only the API server can tell whether a Pod that has left the cache still runs, and no watch will say when it ends.
		runs, err := c.env.Cluster.FetchRuns(ctx, key, types.UID(a.uid))
		if err != nil && !apierrors.IsForbidden(err) {
			return err
		}
		if done = !runs; runs {
			c.env.ReconcileQueue.AddAfter(key, agentLossGrace)
		}
	}
	if done {
		c.assignments.drop(key, a)
	}
	return nil
}
