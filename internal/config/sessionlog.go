package config

import (
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"gameserver.relay/relay/internal/config/flags"
)

// SessionLog is the settings of an edge's session log.
type SessionLog struct {
	Path      string // empty for none, and "-" for standard output
	Interval  time.Duration
	Rate      int
	Addresses string // "full" or "network"
}

func (l *SessionLog) flags(fs *pflag.FlagSet) {
	fs.Var(flags.String(&l.Path, "FILE", ""), "session-log", "write a line of JSON for each session here, or with - to standard output; SIGHUP reopens it")
	fs.Var(flags.Duration(&l.Interval, "5m", 100*time.Millisecond, flags.Day), "session-log-interval", "how often open sessions and summaries get a line")
	// At about 400 bytes a line, a flood that never ends then writes 3.5 GB a day.
	fs.Var(flags.Count(&l.Rate, "100", 1, 1_000_000), "session-log-rate", "lines a second, on average; the rest go into summaries")
	fs.Var(flags.Choice(&l.Addresses, "full", "network"), "session-log-addresses", "network cuts players' addresses to a /24 or a /48")
}

func (s *Settings) checkSessionLog() error {
	for _, flag := range []string{"session-log-interval", "session-log-rate", "session-log-addresses"} {
		if s.Origins.Has(flag) && s.SessionLog.Path == "" {
			return fmt.Errorf("%s has no effect without --session-log", s.Origins.Of(flag))
		}
	}
	return nil
}
