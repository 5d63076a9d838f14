package cli

import (
	"context"
	"log/slog"
	"net"
	"os"
	"runtime/debug"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"gameserver.relay/relay/internal/admin"
	"gameserver.relay/relay/internal/certs"
	"gameserver.relay/relay/internal/config"
	"gameserver.relay/relay/internal/controller"
	"gameserver.relay/relay/internal/xds"
)

func control(ctx context.Context, s *config.Settings, log *slog.Logger) error {
	// The heap is nearly all caches, so Go's default would double the memory to
	// save a few percent of one core.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
	options, err := controllerOptions(s, log)
	if err != nil {
		return err
	}
	serverOptions := xds.ServerOptions{AckTimeout: s.AckTimeout, Log: log}
	var issuer *certs.Issuer
	switch {
	case s.XDSIssueFor != "":
		issuer = &certs.Issuer{Secrets: options.Core.Secrets(options.Namespace), Install: options.Name, Host: s.XDSIssueFor, Log: log}
		serverOptions.TLS = issuer.Source().Server()
	case s.XDSTLSDir != "":
		identity, err := certificatesFromDir(s, log)
		if err != nil {
			return err
		}
		serverOptions.TLS = identity.Server()
	}
	status, err := listenAdmin(s)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", s.XDSListen)
	if err != nil {
		return about(s, "xds-listen", err)
	}
	l := &leadership{options: options, edges: xds.NewServer(serverOptions)}
	l.track(status)
	log.Info("relay started", "admin", status.Addr().String(), "xds", listener.Addr().String(), "tls", serverOptions.TLS != nil)

	// A standby is ready too, or a rollout would wait for it for ever.
	group, ctx := errgroup.WithContext(ctx)
	if issuer != nil {
		group.Go(func() error { issuer.Run(ctx, status.SetReady); return nil })
	} else {
		status.SetReady()
	}
	group.Go(func() error { return status.Serve(ctx) })
	group.Go(func() error { return l.edges.Serve(ctx, listener) })
	group.Go(func() error {
		if s.LeaderElect {
			return controller.Lead(ctx, options, l.term)
		}
		l.term(ctx)
		return nil
	})
	defer log.Info("relay stopping")
	return group.Wait()
}

// leadership is the part of a controller's process that starts afresh with each term.
type leadership struct {
	options controller.Options
	edges   *xds.Server
	current atomic.Pointer[controller.Controller] // nil on a standby
}

func (l *leadership) term(ctx context.Context) {
	table := l.edges.NewTable()
	c := controller.New(l.options, table)
	table.OnChange(c.Recheck)
	c.Run(ctx, func() {
		l.edges.Offer(ctx, table)
		l.current.Store(c)
		l.options.Log.Info("leading")
	})
	l.current.Store(nil)
	l.options.Log.Info("no longer leading")
}

func (l *leadership) track(status *admin.Server) {
	status.TrackPools(func() (admin.Pools, bool) {
		c := l.current.Load()
		return c, c != nil
	})
	status.TrackController(func() bool { return l.current.Load() != nil }, l.edges.Edges)
}
