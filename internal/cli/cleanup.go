package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gameserver.relay/relay/internal/app"
	"gameserver.relay/relay/internal/certs"
	"gameserver.relay/relay/internal/config"
	"gameserver.relay/relay/internal/controller/bans"
	"gameserver.relay/relay/internal/controller/cleanup"
	"gameserver.relay/relay/internal/controller/k8s"
	"gameserver.relay/relay/internal/controller/leader"
	"gameserver.relay/relay/internal/controller/peers"
)

func cleanupCommand(env *Env) *cobra.Command {
	var (
		cluster           config.Cluster
		guard             string
		pools, namespaces []string
	)
	cmd := &cobra.Command{
		Use:   "cleanup",
		Short: "Remove what an uninstalled controller left in the cluster",
		Long: "Remove the ready labels, endpoints, RelayRoutes, Services, Secrets and Lease of an install\n" +
			"whose controller is gone. The chart runs this when it is uninstalled.",
		Example: "  relay cleanup --namespace relay --name relay",
		Args:    cobra.NoArgs,
		PreRunE: env.setFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			install, err := app.Connect(cluster, app.NewLogger(env.Stderr, slog.LevelInfo, "text"))
			if err != nil {
				return fmt.Errorf("--kubeconfig: %w", err)
			}
			install.Namespaces = namespaces
			return cleanUp(cmd.Context(), install, pools, guard)
		},
	}
	cluster.Flags(cmd.Flags())
	cmd.Flags().StringVar(&guard, "unless-configmap", "", "do nothing while the ConfigMap `NAME` exists")
	cmd.Flags().StringSliceVar(&pools, "pool", nil, "also withdraw the servers of this pool that have no RelayRoute, if it routes by token, name or ticket; repeatable")
	cmd.Flags().StringSliceVar(&namespaces, "watch-namespace", nil, "where to look for those (default everywhere)")
	return cmd
}

func cleanUp(ctx context.Context, install k8s.Install, pools []string, guard string) error {
	if guard != "" {
		switch _, err := install.Core.ConfigMaps(install.Namespace).Get(ctx, guard, metav1.GetOptions{}); {
		case err == nil:
			install.Log.Info("the install is still there, so nothing is removed", "configmap", guard)
			return nil
		case !apierrors.IsNotFound(err):
			return fmt.Errorf("--unless-configmap: %w", err)
		}
	}
	if err := leader.AwaitNone(ctx, install); err != nil {
		return err
	}
	err := cleanup.Run(ctx, install, pools)
	for _, name := range append(certs.SecretNames(install.Name), peers.SecretName(install.Name), bans.SecretName(install.Name)) {
		if e := install.Core.Secrets(install.Namespace).Delete(ctx, name, metav1.DeleteOptions{}); !apierrors.IsNotFound(e) {
			err = errors.Join(err, e)
		}
	}
	// The cleanup of an install without agents has no rights to their Secret.
	e := install.Core.Secrets(install.Namespace).Delete(ctx, certs.AgentSecretName(install.Name), metav1.DeleteOptions{})
	if !apierrors.IsNotFound(e) && !apierrors.IsForbidden(e) {
		err = errors.Join(err, e)
	}
	return err
}
