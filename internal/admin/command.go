package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"gameserver.relay/relay/internal/admin/listener"
)

const (
	// maxCommandSize is several times what a command needs.
	maxCommandSize = 1 << 10

	// commandTimeout leaves time to answer within writeTimeout.
	commandTimeout = 20 * time.Second
)

// statusError is an error that has an HTTP status other than 503.
type statusError struct {
	status int
	error
}

func badRequest(err error) error { return statusError{http.StatusBadRequest, err} }

func writeError(w http.ResponseWriter, err error) {
	if e, ok := errors.AsType[statusError](err); ok {
		http.Error(w, e.Error(), e.status)
	} else {
		unavailable(w, err)
	}
}

// handleCommand serves a request that changes something. run gets a log that names the caller's user ID.
// It logs a use as a warning, so that --log-level warn keeps the record of who did what.
func handleCommand[Request, Answer any](s *Server, pattern string, log *slog.Logger, run func(context.Context, Request, *slog.Logger) (Answer, error)) {
	refusals := &refusalLog{log: log.With("command", pattern)}
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		listener.ConnOf(r).AllowEviction()
		uid, err := s.policy.CheckCommand(r)
		if err != nil {
			refusals.add(r, err)
			http.Error(w, err.Error(), http.StatusForbidden)
			return
		}
		var request Request
		decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxCommandSize))
		decoder.DisallowUnknownFields() // one that a later release has added may narrow the command
		if err := decoder.Decode(&request); err != nil {
			refusals.add(r, err, "uid", uid)
			writeError(w, badRequest(fmt.Errorf("the body must be a JSON object of at most %d bytes: %w", maxCommandSize, err)))
			return
		}

		// A caller who hangs up doesn't leave the command half done.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), commandTimeout)
		defer cancel()
		answer, err := run(ctx, request, log.With("uid", uid))
		if err != nil {
			if e, ok := errors.AsType[statusError](err); ok && e.status == http.StatusBadRequest {
				refusals.add(r, err, "uid", uid)
			}
			writeError(w, err)
			return
		}
		writeJSON(w, answer)
	})
}
