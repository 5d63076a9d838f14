// Package sidecar wires up `relay sidecar`: a data path with one worker, which
// takes traffic from edges and proxies it transparently to the game.
package sidecar

import (
	"context"
	"errors"
	"syscall"

	"gameserver.relay/relay/internal/app"
	"gameserver.relay/relay/internal/forward"
	"gameserver.relay/relay/internal/forward/sidecar"
	"gameserver.relay/relay/internal/wire/encap"
)

// Run forwards until ctx has ended and the sessions have drained.
func Run(ctx context.Context, p *app.Process) error {
	keys, err := encap.ReadKeys(p.SidecarKeyFile)
	if err != nil {
		return p.Origins.Wrap("key-file", err)
	}
	status, err := p.ListenAdmin()
	if err != nil {
		return err
	}
	options := p.ForwardOptions()
	options.Workers = 1
	f, err := forward.New(options)
	if err != nil {
		return err
	}
	defer f.Close()

	podOptions := f.PodOptions()
	podOptions.Port, podOptions.Keys = p.SidecarPort, keys
	pod, err := sidecar.Open(podOptions)
	if errors.Is(err, syscall.EADDRINUSE) {
		return p.Origins.Wrap("port", err)
	} else if err != nil {
		return err
	}
	defer pod.Close(sidecar.Nothing)
	if err := f.AddPod("", "sidecar", pod, 0); err != nil {
		return err
	}
	defer f.RemovePod("", pod)
	status.TrackDataPath(f)
	status.SetReady()
	p.Log.Info("sidecar started", "port", p.SidecarPort, "admin", status.Address())
	f.WarnOfLimits()
	defer p.Log.Info("sidecar stopping")
	return status.Serve(p.WithDrain(ctx, app.Drain{Forwarder: f, Admin: status}))
}
