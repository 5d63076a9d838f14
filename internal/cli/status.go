package cli

import (
	"cmp"
	"errors"
	"net/netip"
	"time"

	"github.com/spf13/cobra"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/config/flags"
	"gameserver.relay/relay/internal/tool/remote"
	"gameserver.relay/relay/internal/tool/status"
)

func statusCommand(env *Env) *cobra.Command {
	var (
		install  remote.Flags
		output   format
		watch    bool
		interval time.Duration
		player   netip.AddrPort
	)
	cmd := &cobra.Command{
		Use:   "status [SERVER]",
		Short: "Show edges, controllers, pools, routes and drops",
		Long: "Show an install's edges, peers, controllers, agents and pools, and its routes with sessions,\n" +
			"rates, drops and the path in use. Given a server's name or public port, also list its\n" +
			"sessions: each player's address, beside the one that the game sees, and their figures.\n" +
			"With --player, find one player on any edge, and say which leg makes them lag.\n" +
			"The exit status is 1 if it finds an error, such as a Service without an address.\n\n" +
			"It reads every Pod through your kubeconfig, by port-forward, or the process at --admin.\n" +
			"With neither, it reads the relay on this machine.",
		Example: "  relay status\n" +
			"  relay status --admin 127.0.0.1:8000 --watch\n" +
			"  relay status --context prod -n relay -o json\n" +
			"  relay status --player 198.51.100.23\n" +
			"  relay status games/arena-x7k2p",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE:           env.setFlags,
		RunE: func(cmd *cobra.Command, args []string) error {
			out := status.Output{Out: env.Stdout, JSON: output.json, Watch: watch}
			switch {
			case !player.IsValid():
				return status.Show(cmd.Context(), install.Components, cmp.Or(args...), interval, out)
			case len(args) > 0:
				return errors.New("give a server or --player, not both: --player finds the player's servers")
			case !cmd.Flags().Changed("interval"):
				interval = status.PlayerInterval
			}
			return status.ShowPlayer(cmd.Context(), install.Components, player, interval, out)
		},
	}
	fs := cmd.Flags()
	fs.SortFlags = false
	output.define(fs)
	fs.Var(flags.One(&player, "ADDR[:PORT]", "", api.ParsePlayer), "player", "compare this player's sessions with the others of their server, and give a verdict")
	fs.BoolVarP(&watch, "watch", "w", false, "show it again after each interval, until interrupted; JSON is then one report a line")
	fs.Var(flags.Duration(&interval, "1s", 100*time.Millisecond, time.Hour), "interval", "the time that rates are measured over; with --player it is 3s unless set")
	install.Define(fs)
	return cmd
}
