package cli

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/config/flags"
	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/tool/ban"
	"gameserver.relay/relay/internal/tool/remote"
)

const findsEdges = "It finds the edges as relay status does, and needs the right to list their sessions."

func kickCommand(env *Env) *cobra.Command {
	var install remote.Flags
	cmd := &cobra.Command{
		Use:   "kick ADDR[:PORT]",
		Short: "End a player's sessions",
		Long: "End the UDP sessions and reset the TCP connections of one address and port, or all\n" +
			"those of an address, on every route and edge. The player can come straight back: a UDP\n" +
			"client's next datagram opens a new session. To keep a player out, use relay ban.\n" +
			"The exit status is 1 if there was no session, or an edge couldn't be asked.\n\n" + findsEdges,
		Example: "  relay kick 203.0.113.7\n" +
			"  relay kick 203.0.113.7:52100 --admin 127.0.0.1:8000",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE:           env.setFlags,
		RunE: func(cmd *cobra.Command, args []string) error {
			player, err := api.ParsePlayer(args[0])
			if err != nil {
				return err
			}
			components, err := install.Components(cmd.Context())
			if err != nil {
				return err
			}
			return ban.Kick(cmd.Context(), components, player, env.Stdout)
		},
	}
	defineActingFlags(cmd, &install)
	return cmd
}

func banCommand(env *Env) *cobra.Command {
	var (
		install   remote.Flags
		duration  time.Duration
		allowWide bool
	)
	cmd := &cobra.Command{
		Use:   "ban NETWORK --for DURATION",
		Short: "Keep a network's players out for a time",
		Long: "End the sessions of a network or an address, and refuse new ones on every route until\n" +
			"the time is up. A controller stores the ban, and sends it to every edge. An edge without\n" +
			"one keeps it in its --state-dir. relay status lists the bans.\n" +
			"The exit status is 1 unless every edge that runs has the ban.\n\n" + findsEdges,
		Example: "  relay ban 203.0.113.7 --for 30m\n" +
			"  relay ban 2001:db8:1:2::/64 --for 7d --admin 127.0.0.1:8000",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE:           env.setFlags,
		RunE: func(cmd *cobra.Command, args []string) error {
			network, err := route.ParseNetwork(args[0])
			if err != nil {
				return err
			}
			if duration == 0 {
				return errors.New("say how long the ban lasts, as in --for 1h")
			}
			components, err := install.Components(cmd.Context())
			if err != nil {
				return err
			}
			return ban.Add(cmd.Context(), components, network, duration, allowWide, env.Stdout)
		},
	}
	cmd.Flags().Var(flags.One(&duration, "DURATION", "", parseLongDuration), "for", "how long the ban lasts, from 1s to 365d")
	cmd.Flags().BoolVar(&allowWide, "allow-wide", false, "accept a network that is wider than an IPv4 /16 or an IPv6 /32")
	defineActingFlags(cmd, &install)
	return cmd
}

func unbanCommand(env *Env) *cobra.Command {
	var install remote.Flags
	cmd := &cobra.Command{
		Use:   "unban NETWORK",
		Short: "Lift a ban",
		Long: "Lift the ban of exactly that network or address. Bans that overlap it stay.\n" +
			"The exit status is 1 if a wider ban still covers it, or an edge may still have it.\n\n" + findsEdges,
		Example:           "  relay unban 203.0.113.7",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE:           env.setFlags,
		RunE: func(cmd *cobra.Command, args []string) error {
			network, err := route.ParseNetwork(args[0])
			if err != nil {
				return err
			}
			components, err := install.Components(cmd.Context())
			if err != nil {
				return err
			}
			return ban.Lift(cmd.Context(), components, network, env.Stdout)
		},
	}
	defineActingFlags(cmd, &install)
	return cmd
}

func defineActingFlags(cmd *cobra.Command, install *remote.Flags) {
	fs := cmd.Flags()
	fs.SortFlags = false
	install.Define(fs)
	fs.Lookup("admin").Usage = "ask the process whose admin port is at `HOST:PORT`, and not the install's Pods; repeatable"
}

// parseLongDuration also takes whole days, which bans and tickets are often given in.
func parseLongDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 16)
		d = time.Duration(days) * flags.Day
	}
	if err != nil || d < time.Second || d > route.MaxBanDuration {
		return 0, errors.New("want a duration with its unit, such as 30m, 12h or 7d, from 1s to 365d")
	}
	return d, nil
}
