// Package admin serves health checks, metrics and the status API.
package admin

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/net/netutil"

	"gameserver.relay/relay/internal/forward"
)

const (
	// workerTimeout is how long a worker may take to answer before it counts as stuck.
	workerTimeout = 5 * time.Second

	// maxConnections fit in the descriptors that the data path leaves free.
	maxConnections = 32
)

// Server is the admin endpoint of one process.
type Server struct {
	listener net.Listener
	mux      *http.ServeMux
	registry *prometheus.Registry
	live     func(context.Context) error
	ready    atomic.Bool
}

// Listen opens the admin port. The server is not ready until SetReady. Its
// Track methods are for before Serve.
func Listen(addr string) (*Server, error) {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, err
	}
	s := &Server{listener: listener, mux: http.NewServeMux(), registry: prometheus.NewRegistry()}
	s.live = func(context.Context) error { return nil }
	s.registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	s.mux.Handle("GET /metrics", promhttp.HandlerFor(s.registry, promhttp.HandlerOpts{}))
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

// TrackDataPath adds a forwarder's metrics and routes, and makes liveness depend on its workers.
func (s *Server) TrackDataPath(f *forward.Forwarder) {
	s.registry.MustRegister(dataPath{f})
	s.mux.Handle("GET /routes", routes(f))
	s.mux.Handle("GET /config", routes(f)) // Quilkin's name
	s.mux.Handle("GET /offload", offload(f))
	s.live = func(ctx context.Context) error {
		_, err := stats(ctx, f)
		return err
	}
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

func stats(ctx context.Context, f *forward.Forwarder) ([]forward.WorkerStats, error) {
	ctx, cancel := context.WithTimeout(ctx, workerTimeout)
	defer cancel()
	return f.Stats(ctx)
}
