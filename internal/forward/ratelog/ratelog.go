// Package ratelog logs what any client can cause, at a rate that no flood can raise.
package ratelog

import (
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// A person who is trying things out sees every line, and a scanner causes about 17,000 a day.
const (
	burst    = 10
	interval = 5 * time.Second
)

// Logger is for one kind of line. It is safe for concurrent use.
type Logger struct {
	log     *slog.Logger
	limiter *rate.Limiter
	skipped atomic.Uint64
}

// New returns a Logger that writes to log, which must not block.
func New(log *slog.Logger) *Logger {
	return &Logger{log: log, limiter: rate.NewLimiter(rate.Every(interval), burst)}
}

// Next returns the logger for one line, or nil if that must be skipped. The line says how many were skipped before it.
func (l *Logger) Next() *slog.Logger {
	if !l.limiter.Allow() {
		l.skipped.Add(1)
		return nil
	}
	if skipped := l.skipped.Swap(0); skipped > 0 {
		return l.log.With("skipped", skipped)
	}
	return l.log
}
