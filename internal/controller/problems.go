package controller

import (
	"errors"
	"log/slog"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"gameserver.relay/relay/internal/discovery"
)

// The reasons of the Events on a server.
const (
	reasonBadOption   = "InvalidOption"
	reasonHostNetwork = "HostNetworkRefused"
	reasonPoolFull    = "PoolFull"
	reasonUnavailable = "PortUnavailable"
	reasonWriteFailed = "WriteFailed"
)

// problem is something that a server's owner should hear of. Unlike other
// errors it isn't retried, since whatever solves it queues the server anyway.
type problem struct {
	reason string
	error
}

// conclude reports the outcome of a reconcile, and returns it if it calls for a retry.
func (c *Controller) conclude(v view, err error) error {
	p, isProblem := errors.AsType[*problem](err)
	switch {
	case isProblem:
		c.problems.report(v, p)
		return nil
	case err == nil:
		c.problems.clear(v.key)
	case c.queue.NumRequeues(v.key) >= routineRetries && !errors.Is(err, errCacheBehind):
		c.problems.report(v, &problem{reasonWriteFailed, err})
	}
	return err
}

// problems turns each new problem into one Event and one log line.
type problems struct {
	broadcaster record.EventBroadcaster
	recorder    record.EventRecorder
	log         *slog.Logger
	last        sync.Map // discovery.Key to the problem last reported
}

func newProblems(client coreclient.EventsGetter, log *slog.Logger) *problems {
	b := record.NewBroadcaster()
	b.StartRecordingToSink(&coreclient.EventSinkImpl{Interface: client.Events("")})
	return &problems{broadcaster: b, recorder: b.NewRecorder(runtime.NewScheme(), corev1.EventSource{Component: fieldManager}), log: log}
}

func (ps *problems) report(v view, p *problem) {
	var object *corev1.ObjectReference
	identity := p.Error()
	if s := v.server; s != nil {
		object = &corev1.ObjectReference{APIVersion: s.Kind.APIVersion(), Kind: s.Kind.Name, Namespace: s.Namespace, Name: s.Name, UID: s.UID}
		identity += string(s.UID)
	}
	if last, _ := ps.last.Swap(v.key, identity); last == identity {
		return
	}
	ps.log.Warn("server has a problem", "server", v.key.String(), "reason", p.reason, "error", p.error)
	if object != nil {
		ps.recorder.Event(object, corev1.EventTypeWarning, p.reason, p.Error())
	}
}

func (ps *problems) clear(key discovery.Key) { ps.last.Delete(key) }

func (ps *problems) close() { ps.broadcaster.Shutdown() }
