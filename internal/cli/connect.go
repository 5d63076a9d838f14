package cli

import (
	"cmp"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/spf13/cobra"

	"gameserver.relay/relay/internal/app"
	"gameserver.relay/relay/internal/config/flags"
	"gameserver.relay/relay/internal/logqueue"
	"gameserver.relay/relay/internal/tool/connect"
)

func connectCommand(env *Env) *cobra.Command {
	var (
		o         connect.Options
		source    ticketSource
		logFormat string
	)
	cmd := &cobra.Command{
		Use:   "connect HOST:PORT",
		Short: "Let an unmodified game join with a ticket",
		Long: "Listen on a local port, on UDP and TCP, and forward what a game sends there to the relay\n" +
			"at HOST:PORT, showing the ticket for it. UDP sessions go on when this machine's address\n" +
			"changes. It says nothing to the relay until the game connects, and runs until interrupted.\n\n" +
			"Other users of the machine can see a command line, so prefer RELAY_TICKET or a file to --ticket.",
		Example: "  relay connect --ticket-file ticket.txt --listen 127.0.0.1:8303 play.example.com:20000\n" +
			"  curl -s https://example.com/join | relay connect --ticket - play.example.com:20000",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE:           env.setFlags,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if o.Relay, err = flags.ParseDialAddress(args[0]); err != nil {
				return fmt.Errorf("the relay's address: %w", err) // it isn't quoted, since it may be a misplaced ticket
			}
			_, port, _ := net.SplitHostPort(o.Relay)
			o.Listen = cmp.Or(o.Listen, net.JoinHostPort("127.0.0.1", port))
			if o.Ticket, err = source.read(cmd); err != nil {
				return err
			}
			env.Stderr = logqueue.New(env.Stderr) // a console in which text is selected takes no output, and the game mustn't wait for it
			return connect.Run(cmd.Context(), o, app.NewLogger(env.Stderr, slog.LevelInfo, logFormat))
		},
	}
	fs := cmd.Flags()
	fs.SortFlags = false
	source.define(fs)
	fs.Var(flags.One(&o.Listen, "ADDR:PORT", "", flags.ParseListenAddress), "listen", "where the game connects (default 127.0.0.1, and the relay's port)")
	fs.Var(flags.Duration(&o.IdleTimeout, "60s", time.Second, flags.Day), "idle-timeout", "free a local UDP client's channel after this much silence")
	fs.Var(flags.Duration(&o.JoinTimeout, "10s", time.Second, time.Hour), "join-timeout", "how long to wait for an edge's welcome")
	fs.Var(flags.Choice(&logFormat, "text", "json"), "log-format", "the form of log lines")
	return cmd
}
