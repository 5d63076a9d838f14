package cli

import (
	"cmp"
	"context"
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
	"gameserver.relay/relay/internal/xds"
)

func serveCommand(env Env) *cobra.Command {
	return withSettings(env, config.Serve, serve, &cobra.Command{
		Use:   "serve",
		Short: "Forward players to game servers",
		Long:  "Forward players to game servers, by static routes, by watching Agones, or by\nroutes from a controller.",
		Example: "  relay serve --forward udp/20000-20099=game.internal:7000-7099\n" +
			"  relay serve --config relay.yaml\n" +
			"  relay serve --kubernetes --ports 20000-20999 --public-address 203.0.113.7\n" +
			"  relay serve --xds relay-xds.relay.svc:18000",
	})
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

	status, err := listenAdmin(s)
	if err != nil {
		return err
	}
	status.TrackDataPath(f)
	follow, err := dynamicSource(s, f, status, log)
	if err != nil {
		return err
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
	if follow != nil {
		group.Go(func() error { follow(ctx, ready); return nil })
	} else {
		ready()
	}
	group.Go(func() error { return status.Serve(ctx) })
	defer log.Info("relay stopping")
	return group.Wait()
}

// dynamicSource returns what feeds f besides the static routes, if anything.
func dynamicSource(s *config.Settings, f *forward.Forwarder, status *admin.Server, log *slog.Logger) (run func(ctx context.Context, ready func()), err error) {
	switch {
	case s.Kubernetes:
		options, err := controllerOptions(s, log)
		if err != nil {
			return nil, err
		}
		c := controller.New(options, f)
		f.OnRecovery(c.Recheck)
		status.TrackPools(c.PortCounts, c.ServiceCounts)
		return c.Run, nil
	case s.XDS != "":
		host, _ := os.Hostname()
		options := xds.ClientOptions{Address: s.XDS, Node: cmp.Or(s.XDSNode, host), Log: log}
		if s.XDSTLSDir != "" {
			identity, err := certificatesFromDir(s, log)
			if err != nil {
				return nil, err
			}
			options.TLS = identity.Client
		}
		c := xds.NewClient(options, f)
		status.TrackXDS(c.Stale)
		return c.Run, nil
	}
	return nil, nil
}

func forwardOptions(s *config.Settings, log *slog.Logger) forward.Options {
	return forward.Options{
		Workers:         s.Workers,
		MaxSessions:     s.MaxSessions,
		IdleTimeout:     s.IdleTimeout,
		ConnectTimeout:  s.ConnectTimeout,
		Keepalive:       s.TCPKeepalive,
		BusyPoll:        s.BusyPoll,
		Offload:         forward.OffloadMode(s.Offload),
		OffloadSessions: s.OffloadSessions,
		Public:          append(s.PublicPorts(), s.ReservedPorts...),
		Log:             log,
	}
}
