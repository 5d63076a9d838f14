package admin

import (
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"
)

// At most maxRefusals of a command are logged in each refusalPeriod, since anyone who reaches the port can cause one.
const (
	maxRefusals   = 10
	refusalPeriod = time.Minute
)

// refusalLog logs the refused attempts at one command. It is safe for concurrent use.
type refusalLog struct {
	log *slog.Logger

	mu             sync.Mutex
	periodEnd      time.Time
	lines, leftOut int
}

func (l *refusalLog) add(r *http.Request, err error, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now := time.Now(); now.After(l.periodEnd) {
		l.periodEnd, l.lines = now.Add(refusalPeriod), 0
	}
	if l.lines++; l.lines > maxRefusals {
		l.leftOut++
		return
	}
	args = append(args, "from", r.RemoteAddr, "error", fmt.Sprintf("%.200s", err))
	if l.leftOut > 0 {
		args, l.leftOut = append(args, "lines_left_out", l.leftOut), 0
	}
	l.log.Warn("command refused", args...)
}
