package cli

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"gameserver.relay/relay/internal/admin"
	"gameserver.relay/relay/internal/config"
	"gameserver.relay/relay/internal/forward"
	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/state"
)

// savedState joins an edge to its state folder. Without one it is nil, and does nothing.
type savedState struct {
	store    *state.Store
	routes   state.Routes
	sessions int
	log      *slog.Logger
}

func openState(s *config.Settings, o *forward.Options, log *slog.Logger) *savedState {
	if s.StateDir == "" {
		return nil
	}
	source := "xds " + s.XDS
	if s.Kubernetes {
		source = fmt.Sprintf("kubernetes %q %q %q", s.Kubeconfig, s.Namespace, s.Name)
	}
	store, sessions := state.Open(state.Options{Dir: s.StateDir, Source: source, MaxAge: s.StateMaxAge, IdleTimeout: s.IdleTimeout, Log: log})
	o.Journal, o.Resume = store, sessions
	return &savedState{store: store, sessions: len(sessions), log: log}
}

// restore adds the saved routes to the static ones, and returns the sink for their source.
func (s *savedState) restore(f *forward.Forwarder, status *admin.Server) (sink route.Sink, restored bool) {
	if s == nil {
		return f, false
	}
	status.TrackState(s.store.Saving, f.Resumed)
	static := f.Keys()
	s.routes, restored = s.store.Restore(f, func(key route.Key) bool {
		_, taken := slices.BinarySearchFunc(static, key, route.Key.Compare)
		return taken
	})
	if restored || s.sessions > 0 {
		s.log.Info("state restored", "routes", len(f.Keys())-len(static), "sessions", f.Resumed(), "saved", s.sessions)
	}
	return s.routes, restored
}

func (s *savedState) confirm() {
	if s != nil {
		s.routes.Confirm()
	}
}

func (s *savedState) run(ctx context.Context, f *forward.Forwarder, current func() bool) {
	if s != nil {
		s.store.Run(ctx, state.Edge{Sessions: f.Sessions, Current: current})
	}
}

func prepareState(dir string, uid int) error { return state.HandOver(dir, uid) }
