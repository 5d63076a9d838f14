package agent

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"gameserver.relay/relay/internal/forward/netns"
	"gameserver.relay/relay/internal/forward/sidecar"
	"gameserver.relay/relay/internal/wire/encap"
)

const (
	// A Pod that has failed is tried again at intervals that double between these.
	firstRetry, lastRetry = pollInterval, 5 * time.Second
	lastAsk               = time.Minute

	// A predecessor frees the port within a moment of saying that it will. Meanwhile the Pod takes no new players.
	releaseWait, releasePoll = time.Second, time.Millisecond
)

// pod is a Pod's state. The Agent's lock guards it, but for wanted.
type pod struct {
	agent *Agent
	Pod
	state State
	err   error

	namespace *netns.Namespace // nil until it has been found
	served    *sidecar.Pod     // nil unless it is Serving or Draining
	reopen    bool

	retryAt, askAt      time.Time
	backoff, askBackoff time.Duration
	unlistedAt          time.Time   // zero while it is on the list
	hasPredecessor      bool        // which may still have connections
	wanted              atomic.Bool // by a successor
	released            bool
}

func (p *pod) list(listed Pod) {
	p.Pod, p.unlistedAt, p.reopen, p.retryAt = listed, time.Time{}, true, time.Time{}
}

func (p *pod) unlist() {
	if p.unlistedAt.IsZero() {
		p.unlistedAt = time.Now()
	}
}

func (p *pod) log() *slog.Logger { return p.agent.options.Log.With("pod", p.Name) }

// reconcile reports whether the Pod is still of concern.
func (p *pod) reconcile() bool {
	o, unlisted := &p.agent.options, !p.unlistedAt.IsZero()
	if p.wanted.Load() && p.served != nil && !p.released {
		o.Forwarder.ReleasePod(p.ID, p.served)
		p.released = true
		p.log().Info("a new agent has taken the Pod over")
	}
	switch {
	case unlisted && (p.served == nil || p.track().complete(o.Forwarder).Sessions == 0 || time.Since(p.unlistedAt) >= o.DrainTimeout):
		p.close(false)
		return false
	case unlisted || p.released || p.served == nil && p.agent.stopping.Load():
		p.state = Draining
	case p.served != nil && !p.reopen:
		p.state = Serving
	case !time.Now().Before(p.retryAt):
		p.setOutcome(p.serve())
	}
	return true
}

func (p *pod) setOutcome(state State, err error) {
	switch {
	case state == Failed && (p.err == nil || p.err.Error() != err.Error()):
		p.log().Warn("can't serve the Pod, and will try again", "error", err)
	case state == Standby && p.state != Standby:
		p.log().Info("standing by, since another agent serves the Pod")
	}
	if p.state, p.err = state, err; state != Failed {
		p.backoff = 0
		return
	}
	p.backoff = min(max(2*p.backoff, firstRetry), lastRetry)
	p.retryAt = time.Now().Add(p.backoff)
}

// serve finds the namespace, and takes its port if it can.
func (p *pod) serve() (State, error) {
	if p.reopen || p.state == Failed {
		if err := p.findNamespace(); err != nil && p.namespace == nil {
			return Failed, err
		}
	}
	if p.served != nil {
		return Serving, nil
	}
	err := p.open()
	if errors.Is(err, syscall.EADDRINUSE) {
		// Without an answer the request may still have been granted, and that agent's connections need their rules.
		granted, noAgent := p.askForRelease()
		switch p.hasPredecessor = granted || noAgent != nil; {
		case noAgent != nil:
			return Failed, fmt.Errorf("%w, by something that is no agent or has another key", err)
		case !granted:
			return Standby, nil
		}
		for deadline := time.Now().Add(releaseWait); errors.Is(err, syscall.EADDRINUSE) && time.Now().Before(deadline); err = p.open() {
			time.Sleep(releasePoll)
		}
	}
	if err != nil {
		return Failed, err
	}
	return Serving, nil
}

// askForRelease waits for an answer while it holds up the other Pods. So it asks less and less often while there is none.
func (p *pod) askForRelease() (granted bool, err error) {
	if time.Now().Before(p.askAt) {
		return false, os.ErrDeadlineExceeded
	}
	if granted, err = sidecar.AskForRelease(p.namespace, p.agent.options.Port, p.keys()); err == nil {
		p.askBackoff = 0
	} else {
		p.askBackoff = min(max(2*p.askBackoff, firstRetry), lastAsk)
	}
	p.askAt = time.Now().Add(p.askBackoff)
	return granted, err
}

// findNamespace leaves a namespace that the Pod no longer has, as after a restart of its sandbox.
func (p *pod) findNamespace() error {
	p.reopen = false
	file, err := p.Open()
	switch {
	case err != nil:
		return err
	case p.namespace != nil && p.namespace.Is(file):
		return file.Close()
	}
	found, err := netns.FromFile(file)
	if err == nil {
		p.close(false)
		p.namespace = found
	}
	return err
}

func (p *pod) keys() (keys []encap.Key) {
	for _, key := range p.agent.options.Keys {
		keys = append(keys, key.For(p.Tenant))
	}
	return keys
}

func (p *pod) open() error {
	a := p.agent
	o := a.options.Forwarder.PodOptions()
	o.Namespace, o.Port, o.Keys, o.Log = p.namespace, a.options.Port, p.keys(), p.log()
	o.Translate, o.HasPredecessor = a.options.Translate, p.hasPredecessor
	o.Release = func() bool {
		if a.stopping.Load() {
			p.wanted.Store(true)
			signal(a.wake)
		}
		return p.wanted.Load()
	}
	o.CapturingChanged = func() { signal(a.wake) }
	served, err := sidecar.Open(o)
	if err != nil {
		return err
	}
	if err := a.options.Forwarder.AddPod(p.ID, p.Name, served, a.options.MaxSessions); err != nil {
		served.Close(sidecar.Translations)
		return err
	}
	p.served = served
	if _, reason := served.Kernel(); reason != nil {
		p.log().Info("serving the Pod in userspace", "reason", reason)
	} else {
		p.log().Info("serving the Pod")
	}
	return nil
}

// close leaves the namespace.
func (p *pod) close(keepConnections bool) {
	if p.served != nil {
		p.agent.options.Forwarder.RemovePod(p.ID, p.served)
		switch kernel, _ := p.served.Kernel(); {
		case p.wanted.Load():
			p.served.Close(sidecar.Everything)
		case keepConnections && kernel.Connections > 0:
			p.served.Close(sidecar.Translations)
			p.log().Warn("the tc programs stay for the next agent, since they carry TCP connections", "connections", kernel.Connections)
		default:
			p.served.Close(sidecar.Nothing)
			p.log().Info("no longer serving the Pod")
		}
	}
	if p.namespace != nil {
		p.namespace.Close()
	}
	p.served, p.namespace, p.hasPredecessor = nil, nil, false
}
