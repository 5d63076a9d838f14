package controller

import (
	"context"
	"maps"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gameserver.relay/relay/internal/discovery"
)

const (
	// lastingRefusal outlasts a Role that is being replaced.
	lastingRefusal = 30 * time.Second

	// refusalGap without a poll ends a run of refusals, since access may have come back meanwhile.
	refusalGap = 3 * workloadPoll
)

type workload struct {
	namespace string
	discovery.Workload
}

// workloads is what is known of those that retained ports wait for.
type workloads struct {
	seen sync.Map // those that exist, for a moment, since one may have a thousand ports retained

	mu      sync.Mutex
	refused map[workload]refusals
}

// refusals are polls in a row that were forbidden.
type refusals struct{ first, last time.Time }

func (ws *workloads) exists(ctx context.Context, cluster *discovery.Cluster, w workload) (bool, error) {
	if _, seen := ws.seen.Load(w); seen {
		return true, nil
	}
	exists, err := cluster.Exists(ctx, w.namespace, w.Workload)
	if exists {
		ws.seen.Store(w, true)
		time.AfterFunc(workloadPoll/2, func() { ws.seen.Delete(w) })
	}
	return ws.judge(w, exists, err, time.Now())
}

// judge takes a poll's answer. Refusals that last mean that the workload's
// namespace is gone, or that its kind is no longer served.
func (ws *workloads) judge(w workload, exists bool, err error, now time.Time) (bool, error) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	maps.DeleteFunc(ws.refused, func(_ workload, r refusals) bool { return now.Sub(r.last) > refusalGap })
	if !apierrors.IsForbidden(err) {
		delete(ws.refused, w)
		return exists, err
	}
	r, again := ws.refused[w]
	if r.last = now; !again {
		r.first = now
	}
	if ws.refused == nil {
		ws.refused = map[workload]refusals{}
	}
	ws.refused[w] = r
	return now.Sub(r.first) < lastingRefusal, nil
}
