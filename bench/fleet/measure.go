package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gameserver.relay/relay/test/kube"
)

const (
	relayNamespace = "relay"
	gameNamespace  = "games"
)

// run is the figures for one size of fleet.
type run struct {
	Servers    int     `json:"servers"`
	Kubernetes string  `json:"kubernetes"`
	Load       load    `json:"load"`
	Cores      cores   `json:"cores"`
	Writes     writes  `json:"writes"`
	Controller usage   `json:"controller"`
	Edge       usage   `json:"edge"`
	Restart    restart `json:"restart"`
}

// measure brings up one fleet in a cluster of its own.
func (s settings) measure(ctx context.Context, size int) (r run, err error) {
	progress(size, "starting the API server")
	api, err := kube.StartAPIServer()
	if err != nil {
		return r, err
	}
	defer api.Stop()
	r.Servers = size
	if r.Kubernetes, err = s.prepare(ctx, api); err != nil {
		return r, err
	}

	// Whatever fails in the background ends the run, and is its error.
	ctx, fail := context.WithCancelCause(ctx)
	defer func() {
		err = cmp.Or(context.Cause(ctx), err)
		fail(nil)
	}()
	f, err := newFleet(ctx, fail, api.Client, size, nil)
	if err != nil {
		return r, err
	}
	defer f.probes.close()
	relay, err := startInstall(ctx, fail, s.relay, api.Kubeconfig, portPool(size), size)
	if err != nil {
		return r, err
	}
	defer relay.stop()

	progress(size, "creating servers")
	if r.Cores, err = relay.coresDuring(func() { r.Load = f.grow(ctx, s.rate, s.seed) }); err != nil {
		return r, err
	}
	if err := relay.controller.settle(ctx); err != nil {
		return r, err
	}
	before, err := api.Writes()
	if err != nil {
		return r, err
	}
	r.Writes = countWrites(before)
	if err := errors.Join(r.Controller.read(relay.controller), r.Edge.read(relay.edge)); err != nil {
		return r, err
	}

	progress(size, "restarting the controller")
	if r.Restart, err = relay.restart(ctx); err != nil {
		return r, err
	}
	r.Restart.Forwarding = f.stillForwarding(ctx)
	all, err := api.Writes()
	if err != nil {
		return r, err
	}
	if len(all) < len(before) {
		return r, errors.New("the audit log was rotated, so writes can't be counted")
	}
	r.Restart.Writes = countWrites(all[len(before):]).ByResource
	return r, nil
}

// prepare makes the namespaces and CRDs, and returns the cluster's version.
func (s settings) prepare(ctx context.Context, api *kube.APIServer) (string, error) {
	for _, name := range []string{relayNamespace, gameNamespace} {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
		if _, err := api.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil {
			return "", err
		}
	}
	if err := errors.Join(api.InstallAgones(ctx), api.InstallCRD(ctx, s.crd, kube.RelayPorts)); err != nil {
		return "", err
	}
	// For 5 seconds after a CRD is established, each create of its kind is held for 2.
	if err := sleep(ctx, 5*time.Second); err != nil {
		return "", err
	}
	version, err := api.ServerVersion()
	if err != nil {
		return "", err
	}
	return version.Major + "." + version.Minor, nil
}

func progress(size int, step string) {
	fmt.Fprintf(os.Stderr, "%s %d servers: %s\n", time.Now().Format(time.TimeOnly), size, step)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
