// Package admin is the HTTP server on the admin port: health probes, metrics,
// profiles and the status API.
package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/pprof"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"gameserver.relay/relay/internal/admin/access"
	"gameserver.relay/relay/internal/admin/listener"
	"gameserver.relay/relay/internal/admin/metrics"
	"gameserver.relay/relay/internal/forward/peer"
	"gameserver.relay/relay/internal/route"
)

const (
	readTimeout    = 5 * time.Second
	writeTimeout   = 30 * time.Second
	maxHeaderBytes = 64 << 10
)

// Options configure a Server.
type Options struct {
	Addr        string         // empty for no admin port
	Allow       route.Networks // may read the status and the routes
	ProxiedFrom route.Networks // may start with a PROXY header

	// In a take-over, the old process's socket is either Inherited, or in the way until it has been closed.
	Inherited *os.File
	Later     bool // Serve opens the port, once it is free
}

// Server is the admin port of one process. Call its Track methods before Serve.
type Server struct {
	*metrics.Registry

	options    Options
	listener   atomic.Pointer[listener.Listener] // nil without an admin port, or until it is free
	handedOver atomic.Bool                       // another process accepts on it too
	policy     *access.Policy
	mux        *http.ServeMux
	liveness   func(context.Context) error
	started    time.Time
	ready      atomic.Bool
	unready    atomic.Pointer[error] // why it isn't ready yet
	drained    atomic.Bool
	mesh       *peer.Mesh // nil without peers

	healthChecks atomic.Uint64
}

// Listen opens the admin port. The server is not ready until SetReady.
func Listen(o Options) (s *Server, err error) {
	s = &Server{
		options:  o,
		Registry: metrics.NewRegistry(),
		policy:   access.NewPolicy(o.Allow),
		mux:      http.NewServeMux(),
		liveness: func(context.Context) error { return nil },
		started:  time.Now(),
	}
	s.ExplainUnready(errors.New("waiting for the first routes"))
	var l *listener.Listener
	switch {
	case o.Inherited != nil:
		l, err = listener.Inherit(o.Inherited, o.ProxiedFrom)
	case o.Addr != "" && !o.Later:
		l, err = listener.Listen(o.Addr, o.ProxiedFrom)
	}
	if err != nil {
		return nil, err
	}
	s.listener.Store(l)
	s.handle("/debug/pprof/", access.Local, pprof.Index)
	s.handle("/debug/pprof/profile", access.Local, pprof.Profile)
	s.handle("/debug/pprof/trace", access.Local, pprof.Trace)
	s.handle("/metrics", access.Public, oneAtATime(s.Handler().ServeHTTP))
	for _, suffix := range []string{"z", ""} { // Quilkin has both
		s.handleProbe("/live"+suffix, func(ctx context.Context) error { return s.liveness(ctx) })
		s.handleProbe("/ready"+suffix, s.readiness)
	}
	return s, nil
}

// Address is the address that the server listens on, or "off".
func (s *Server) Address() string {
	l := s.listener.Load()
	if l == nil {
		return cmp.Or(s.options.Addr, "off")
	}
	return l.Addr().String()
}

// SetReady makes /readyz succeed, until SetDrained.
func (s *Server) SetReady() { s.ready.Store(true) }

// ExplainUnready sets what /readyz says until SetReady.
func (s *Server) ExplainUnready(reason error) { s.unready.Store(&reason) }

// SetDrained makes /readyz fail for good.
func (s *Server) SetDrained() { s.drained.Store(true) }

// Ready reports whether /readyz succeeds.
func (s *Server) Ready() bool { return s.ready.Load() && !s.drained.Load() }

func (s *Server) readiness(context.Context) error {
	switch {
	case s.drained.Load():
		return errors.New("draining, with no session left")
	case !s.ready.Load():
		return *s.unready.Load()
	}
	return nil
}

// Serve answers requests until ctx ends.
func (s *Server) Serve(ctx context.Context) error {
	if s.options.Later {
		s.listenOnceFree(ctx)
	}
	l := s.listener.Load()
	if l == nil {
		<-ctx.Done()
		return nil
	}
	server := &http.Server{Handler: s.mux, ReadTimeout: readTimeout, WriteTimeout: writeTimeout, MaxHeaderBytes: maxHeaderBytes}
	closed := make(chan struct{})
	defer context.AfterFunc(ctx, func() {
		defer close(closed)
		if s.handedOver.Load() {
			l.Drain(drainTimeout)
		}
		_ = server.Close()
	})()
	if err := l.Serve(server); ctx.Err() == nil {
		return fmt.Errorf("admin server: %w", err)
	}
	<-closed
	return nil
}

// handle serves any path but a probe's.
func (s *Server) handle(path string, level access.Level, next http.HandlerFunc) {
	s.mux.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
		listener.ConnOf(r).AllowEviction()
		if err := s.policy.Check(r, level); err != nil {
			http.Error(w, err.Error(), http.StatusForbidden)
			return
		}
		next(w, r)
	})
}

func (s *Server) handleProbe(path string, check func(context.Context) error) {
	s.mux.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
		s.countHealthCheck(r)
		if err := check(r.Context()); err != nil {
			unavailable(w, err)
			return
		}
		_, _ = fmt.Fprintln(w, "ok")
	})
}

// oneAtATime keeps any number of requests to one CPU. TimeoutHandler buffers
// each response, so a client that reads slowly doesn't hold up the next.
func oneAtATime(next http.HandlerFunc) http.HandlerFunc {
	turn := semaphore.NewWeighted(1)
	return http.TimeoutHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := turn.Acquire(r.Context(), 1); err != nil {
			unavailable(w, err)
			return
		}
		defer turn.Release(1)
		next(w, r)
	}), writeTimeout, "").ServeHTTP
}

func unavailable(w http.ResponseWriter, err error) {
	http.Error(w, err.Error(), http.StatusServiceUnavailable)
}
