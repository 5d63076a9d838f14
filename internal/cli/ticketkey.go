package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"gameserver.relay/relay/internal/app"
	"gameserver.relay/relay/internal/config"
	"gameserver.relay/relay/internal/config/flags"
	"gameserver.relay/relay/internal/controller/k8s"
	"gameserver.relay/relay/internal/controller/ticketkey"
)

func ticketKeyCommand(env *Env) *cobra.Command {
	var (
		cluster config.Cluster
		tenant  string
	)
	cmd := &cobra.Command{
		Use:   "key --for NAMESPACE",
		Short: "Print the keys with which a namespace's matchmaker signs",
		Long: "Print the keys for the servers of one namespace in a cluster, one on each line. A matchmaker\n" +
			"signs with the first. They are derived from the install's Secret NAME-ticket-key, which you\n" +
			"must be allowed to get, and are of no use for the servers of any other namespace.",
		Example:           "  relay ticket key --for games --namespace relay > keys",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE:           env.setFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if tenant == "" {
				return errors.New("name the game servers' namespace, with --for; --namespace is the relay's own")
			}
			install, err := app.Connect(cluster, app.NewLogger(env.Stderr, slog.LevelInfo, "text"))
			if err != nil {
				return fmt.Errorf("--kubeconfig: %w", err)
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), k8s.Timeout)
			defer cancel()
			master, err := ticketkey.Read(ctx, &install)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(env.Stdout, master.For(tenant))
			return err
		},
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().Var(flags.One(&tenant, "NAMESPACE", "", flags.AnyLabel.Parse), "for", "the namespace of the game servers")
	cluster.Flags(cmd.Flags())
	return cmd
}
