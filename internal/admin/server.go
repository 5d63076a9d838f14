// Package admin serves health checks, metrics and the status API.
package admin

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/net/netutil"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/version"
)

// maxConnections fit in the descriptors that the data path leaves free.
const maxConnections = 32

// Server is the admin endpoint of one process.
type Server struct {
	listener net.Listener
	mux      *http.ServeMux
	registry *prometheus.Registry
	live     func(context.Context) error
	details  []func(*api.Edge) // fill in /status
	started  time.Time
	ready    atomic.Bool
}

// Listen opens the admin port. The server is not ready until SetReady. Its
// Track methods are for before Serve.
func Listen(addr string) (*Server, error) {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, err
	}
	s := &Server{listener: listener, mux: http.NewServeMux(), registry: prometheus.NewRegistry(), started: time.Now()}
	s.live = func(context.Context) error { return nil }
	s.registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	s.gauges(describe("relay_build_info", "1, with the version as a label.", "version"), func(set setGauge) { set(1, version.String()) })
	for path, serve := range map[string]http.HandlerFunc{"": pprof.Index, "profile": pprof.Profile, "trace": pprof.Trace} {
		s.mux.Handle("GET /debug/pprof/"+path, private(serve))
	}
	s.mux.Handle("GET /metrics", promhttp.HandlerFor(s.registry, promhttp.HandlerOpts{CoalesceGather: true}))
	for _, suffix := range []string{"z", ""} { // Quilkin has both
		s.mux.Handle("GET /live"+suffix, probe(func(ctx context.Context) error { return s.live(ctx) }))
		s.mux.Handle("GET /ready"+suffix, probe(func(context.Context) error {
			if !s.ready.Load() {
				return errors.New("waiting for the first routes")
			}
			return nil
		}))
	}
	return s, nil
}

// Addr is the address that the server listens on.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

// SetReady makes /readyz succeed from now on.
func (s *Server) SetReady() { s.ready.Store(true) }

// Serve answers requests until ctx ends.
func (s *Server) Serve(ctx context.Context) error {
	server := &http.Server{
		Handler:      s.mux,
		ReadTimeout:  5 * time.Second,
		WriteTimeout: 30 * time.Second,
	}
	server.SetKeepAlivesEnabled(false) // an idle client would hold a connection that a probe needs
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(netutil.LimitListener(s.listener, maxConnections)); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("admin server: %w", err)
	}
	return nil
}

func probe(check func(context.Context) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := check(r.Context()); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok")
	}
}
