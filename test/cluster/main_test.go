// Package cluster tests the binary against a real API server. All its tests
// share one network of their own, and each has its own namespaces and ports.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"

	"gameserver.relay/relay/test/kube"
	"gameserver.relay/relay/test/netns"
	"gameserver.relay/relay/test/rig"
)

const relayPortCRD = "deploy/helm/relay/files/crd.yaml"

var (
	shared  *kube.APIServer
	lacking string // why there is none
)

func TestMain(m *testing.M) {
	rig.Main(func() int {
		switch {
		case os.Getenv("KUBEBUILDER_ASSETS") == "":
			lacking = "kube-apiserver and etcd, which `make test` installs"
		case !netns.Inside():
			cmd := netns.Self(os.Args[1:]...)
			cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
			err := cmd.Run()
			if cmd.Process != nil {
				return cmd.ProcessState.ExitCode()
			}
			lacking = fmt.Sprintf("root or user namespaces (%v)", err)
		default:
			err := kube.PrepareNetwork()
			if err == nil {
				shared, err = kube.StartAPIServer()
			}
			if err == nil {
				defer shared.Stop()
				ctx := context.Background()
				err = errors.Join(shared.InstallAgones(ctx), shared.InstallKruise(ctx), shared.InstallCRD(ctx, rig.Path(relayPortCRD), kube.RelayPorts))
			}
			if err != nil {
				fmt.Println(err)
				return 1
			}
		}
		return m.Run()
	})
}
