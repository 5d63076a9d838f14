// Package agent wires up `relay agent`: a data path that faces edges in many network
// namespaces, and the list of those, from its flags or from a controller.
package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"gameserver.relay/relay/internal/agent"
	"gameserver.relay/relay/internal/app"
	"gameserver.relay/relay/internal/forward"
	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/wire/encap"
)

// portPatience is how long the start waits to learn whether an agent has a namespace's port.
const portPatience = 2 * time.Second

// Run serves until ctx has ended, and the Pods have drained or have been taken over.
func Run(ctx context.Context, p *app.Process) error {
	// It runs on every node, and allocates little once its sessions are open.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
	keys, err := encap.ReadKeys(p.SidecarKeyFile)
	if err != nil {
		return p.Origins.Wrap("sidecar-key-file", err)
	}
	status, err := p.ListenAdmin()
	if err != nil {
		return err
	}
	f, err := forward.New(p.ForwardOptions())
	if err != nil {
		return err
	}
	defer f.Close()
	a := agent.New(agent.Options{
		Forwarder: f, Port: p.SidecarPort, Keys: keys, Translate: p.Translate != "off",
		MaxSessions: route.Limit(p.MaxServerSessions), DrainTimeout: p.DrainTimeout, Log: p.Log,
	})
	// In a cluster a successor comes before the drain is over, if one is to come at all.
	defer a.Close(p.XDS == "")
	status.TrackDataPath(f)
	status.TrackAgent(a)
	status.TrackDrain(func() bool { return ctx.Err() != nil })

	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	follow := func() {}
	if p.XDS != "" {
		follow, err = followCluster(running, p, a, status)
	} else if err = serveNamespaces(p, a); err == nil {
		status.SetReady()
	}
	if err != nil {
		return err
	}
	go follow()
	p.Log.Info("agent started", "port", p.SidecarPort, "admin", status.Address())
	f.WarnOfLimits()
	defer p.Log.Info("agent stopping")

	context.AfterFunc(ctx, func() {
		defer stop()
		p.Log.Info("draining: a new agent can take over, and a second signal stops at once")
		timeout, cancel := context.WithTimeout(running, p.DrainTimeout)
		defer cancel()
		a.Drain(timeout, p.DrainDelay)
	})
	return status.Serve(running)
}

// serveNamespaces fails if it can't serve one of --netns.
func serveNamespaces(p *app.Process, a *agent.Agent) error {
	var pods []agent.Pod
	for _, path := range p.Namespaces {
		pods = append(pods, agent.Pod{ID: path, Name: path, Open: func() (*os.File, error) {
			return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a mistaken path may be a FIFO's
		}})
	}
	a.Set(pods)
	// A running agent that is slow to answer looks like another program on the port, until it is asked again.
	portInUse := func(s agent.Status) bool { return errors.Is(s.Err, syscall.EADDRINUSE) }
	statuses := a.Pods()
	for deadline := time.Now().Add(portPatience); slices.ContainsFunc(statuses, portInUse) && time.Now().Before(deadline); statuses = a.Pods() {
		time.Sleep(portPatience / 100)
	}
	for _, s := range statuses {
		if s.Err != nil {
			return fmt.Errorf("%s %q: %w", p.Origins.Of("netns"), s.Name, s.Err)
		}
	}
	return nil
}
