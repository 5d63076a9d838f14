package cli

import (
	"context"
	"log/slog"
	"time"

	"gameserver.relay/relay/internal/admin"
	"gameserver.relay/relay/internal/config"
	"gameserver.relay/relay/internal/forward"
)

const (
	drainPoll   = 100 * time.Millisecond
	drainReport = 10 * time.Second
)

// afterDrain returns a context that outlives told until f has no sessions left.
// Meanwhile all goes on as before. That includes being ready, since kube-proxy
// drops the UDP flows of a pod that isn't, and admitting whoever is still sent here.
func afterDrain(told context.Context, s *config.Settings, f *forward.Forwarder, status *admin.Server, log *slog.Logger) context.Context {
	status.TrackDrain(func() bool { return told.Err() != nil })
	ctx, stop := context.WithCancel(context.WithoutCancel(told))
	context.AfterFunc(told, func() {
		defer stop()
		start, nextReport := time.Now(), time.Duration(0)
		for ; ; time.Sleep(drainPoll) {
			switch sessions, waited := f.Live(), time.Since(start); {
			case sessions == 0 && waited >= min(s.DrainDelay, s.DrainTimeout):
				log.Info("drained", "after", waited.Round(time.Second))
				return
			case waited >= s.DrainTimeout:
				log.Warn("the drain timeout has passed", "sessions", sessions)
				return
			case waited >= nextReport:
				log.Info("draining: a second signal stops at once", "sessions", sessions, "left", (s.DrainTimeout - waited).Round(time.Second))
				nextReport += drainReport
			}
		}
	})
	return ctx
}
