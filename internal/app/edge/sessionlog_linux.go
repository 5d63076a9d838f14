package edge

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"gameserver.relay/relay/internal/admin"
	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/app"
	"gameserver.relay/relay/internal/forward"
	"gameserver.relay/relay/internal/forward/sessionlog"
)

// sessionLog is an edge's session log. A nil one does nothing.
type sessionLog struct {
	log    *sessionlog.Log
	reopen chan os.Signal
}

// openSessionLog returns nil without --session-log. It adds the log to the data path's options.
func openSessionLog(p *app.Process, options *forward.Options, status *admin.Server) (*sessionLog, error) {
	if p.SessionLog.Path == "" {
		return nil, nil
	}
	s := &sessionLog{reopen: make(chan os.Signal, 1)}
	signal.Notify(s.reopen, syscall.SIGHUP) // first, so that no rotation is missed
	log, err := sessionlog.Open(sessionlog.Options{
		Path: p.SessionLog.Path, Stdout: p.Stdout, Interval: p.SessionLog.Interval, Rate: p.SessionLog.Rate,
		Networks: p.SessionLog.Addresses == "network", Log: p.Log,
	})
	if err != nil {
		return nil, p.Origins.Wrap("session-log", err)
	}
	s.log, options.SessionLog, options.AwaitSessionLog = log, log, log.AwaitRoom
	status.TrackSessionLog(s.status)
	return s, nil
}

func (s *sessionLog) status() api.SessionLog {
	stats := s.log.Stats()
	status := api.SessionLog{Written: stats.Written, Lost: stats.Lost, Unanswered: stats.Unanswered, OverRate: stats.OverRate}
	if stats.Err != nil {
		status.Error = stats.Err.Error()
	}
	return status
}

func (s *sessionLog) run(ctx context.Context, f *forward.Forwarder) {
	if s != nil {
		s.log.Start()
		s.log.Run(ctx, f.RecordSessions, s.reopen)
	}
}

// close must follow the forwarder's.
func (s *sessionLog) close() {
	if s != nil {
		signal.Stop(s.reopen)
		s.log.Close()
	}
}
