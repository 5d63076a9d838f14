package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"gameserver.relay/relay/internal/config"
	"gameserver.relay/relay/internal/demo"
	"gameserver.relay/relay/internal/forward"
)

func demoCommand(env Env) *cobra.Command {
	var (
		o        = demo.Options{Out: env.Stdout}
		duration time.Duration
	)
	cmd := &cobra.Command{
		Use:     "demo",
		Short:   "Run game servers, the relay and players on loopback",
		Long:    "Run stand-in game servers, the relay and a few players on loopback. It needs no\ncluster and no root.",
		Example: "  relay demo\n  relay demo --duration 5s",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, err := config.FromEnv(cmd.Flags(), env.Getenv); err != nil {
				return err
			}
			ctx := cmd.Context()
			if duration > 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, duration)
				defer cancel()
			}
			var defaults config.Settings
			defaults.Flags(pflag.NewFlagSet("", pflag.ContinueOnError))
			f, err := forward.New(forwardOptions(&defaults, newLogger(env.Stderr, &defaults)))
			if err != nil {
				return err
			}
			defer f.Close()
			return demo.Run(ctx, f, o)
		},
	}
	cmd.Flags().Var(config.Duration(&duration, "", 0, 24*time.Hour), "duration", "stop after this long (default until interrupted)")
	cmd.Flags().Var(config.Count(&o.Servers, "3", 1, 20), "servers", "stand-in game servers")
	cmd.Flags().Var(config.Count(&o.Players, "4", 1, 20), "players", "UDP players on each server, besides one on TCP")
	return cmd
}
