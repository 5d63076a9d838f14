package cli

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"gameserver.relay/relay/internal/admin"
	"gameserver.relay/relay/internal/config"
	"gameserver.relay/relay/internal/controller"
	"gameserver.relay/relay/internal/forward"
	"gameserver.relay/relay/internal/route"
)

func serveCommand(env Env) *cobra.Command {
	var s config.Settings
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Forward players to game servers",
		Long: "Forward players to game servers, by static routes or by watching Agones.\n\n" +
			"Every flag also reads RELAY_<FLAG> from the environment, and can be a key in the\n" +
			"config file. A flag beats the environment, which beats the file.",
		Example: "  relay serve --forward udp/20000-20099=game.internal:7000-7099\n" +
			"  relay serve --config relay.yaml\n" +
			"  relay serve --kubernetes --ports 20000-20999 --public-address 203.0.113.7",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := s.Load(cmd.Flags(), env.Getenv); err != nil {
				return err
			}
			return serve(cmd.Context(), &s, newLogger(env.Stderr, &s))
		},
	}
	s.Flags(cmd.Flags())
	return cmd
}

func serve(ctx context.Context, s *config.Settings, log *slog.Logger) error {
	hangup := make(chan os.Signal, 1)
	signal.Notify(hangup, syscall.SIGHUP)
	defer signal.Stop(hangup)

	f, err := forward.New(forwardOptions(s, log))
	if err != nil {
		return err
	}
	defer f.Close()

	var servers *controller.Controller
	if s.Kubernetes {
		options, err := controllerOptions(s, log)
		if err != nil {
			return err
		}
		servers = controller.New(options, f)
		f.OnRecovery(servers.Recheck)
	}
	status, err := admin.Listen(s.Admin, f)
	if err != nil {
		return fmt.Errorf("%s: %w", s.Place("admin"), err)
	}
	static, err := config.NewSource(ctx, s, f, log)
	if err != nil {
		return err
	}
	log.Info("relay started", "workers", f.Workers(), "admin", status.Addr().String())
	ready := func() {
		status.SetReady()
		log.Info("ready", "routes", len(f.Routes()))
	}

	group, ctx := errgroup.WithContext(ctx)
	reloaded := status.TrackReloads()
	group.Go(func() error { static.Run(ctx, hangup, reloaded); return nil })
	if servers != nil {
		status.TrackPools(servers.Usage)
		group.Go(func() error { servers.Run(ctx, ready); return nil })
	} else {
		ready()
	}
	group.Go(func() error { return status.Serve(ctx) })
	defer log.Info("relay stopping")
	return group.Wait()
}

func forwardOptions(s *config.Settings, log *slog.Logger) forward.Options {
	return forward.Options{
		Workers:        s.Workers,
		MaxSessions:    s.MaxSessions,
		IdleTimeout:    s.IdleTimeout,
		ConnectTimeout: s.ConnectTimeout,
		Keepalive:      s.TCPKeepalive,
		Public:         []route.PortRange{s.Ports},
		Log:            log,
	}
}
