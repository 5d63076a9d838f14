// Package server serves a controller's routes to its edges over incremental ADS, and
// tracks which of them each edge has acknowledged. On the same port it tells each
// node's agent its Pods, and learns which public addresses the edges can send from.
//
// go-control-plane's delta server runs each stream. A Table takes the place of that library's
// caches, which compare every resource on every change and send all clients the same ones.
package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"

	"gameserver.relay/relay/internal/xds/resource"
)

// tickInterval is how often the table looks for overdue edges, and sends refused resources again.
const tickInterval = 500 * time.Millisecond

// Options configure a Server.
type Options struct {
	TLS        *tls.Config   // nil for plaintext
	AgentName  string        // with TLS, the common name of the agents' certificate
	AckTimeout time.Duration // how long a route waits for an edge's acknowledgement
	Agents     bool          // whether to accept agents
	Log        *slog.Logger
}

// Server is a controller's xDS port. It refuses streams until SetTable is called,
// so that no edge mistakes a table that is still being built for a complete one.
type Server struct {
	options Options
	term    atomic.Pointer[term] // nil on a standby
}

// term is one period of leadership.
type term struct {
	table *Table
	ctx   context.Context
}

// New returns a server with no table.
func New(o Options) *Server { return &Server{options: o} }

// Serve accepts edges until ctx ends.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	options := []grpc.ServerOption{
		grpc.MaxRecvMsgSize(resource.MaxMessageSize), // a reconnecting edge lists every resource that it has
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: resource.KeepaliveTime, Timeout: resource.KeepaliveTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
	}
	if s.options.TLS != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(s.options.TLS)), grpc.StreamInterceptor(s.authorize))
	}
	server := grpc.NewServer(options...)
	discoveryv3.RegisterAggregatedDiscoveryServiceServer(server, ads{s})
	server.RegisterService(s.nodeService(), nil)
	defer context.AfterFunc(ctx, server.Stop)()
	if err := server.Serve(listener); ctx.Err() == nil {
		return fmt.Errorf("xDS server: %w", err)
	}
	return nil
}

// SetTable serves a table, which must be complete, until ctx ends. The streams
// are then closed, so that the edges look for the next leader.
func (s *Server) SetTable(ctx context.Context, t *Table) {
	t.mu.Lock()
	t.servedSince = time.Now()
	t.mu.Unlock()
	current := &term{t, ctx}
	s.term.Store(current)
	go func() {
		defer s.term.CompareAndSwap(current, nil)
		for tick := time.Tick(tickInterval); ; {
			select {
			case <-tick:
				t.tick()
			case <-ctx.Done():
				return
			}
		}
	}()
}

// Edges counts the connected edges in each state. One is refusing if it has
// NACKed a resource, or if there is a route that it can't serve.
func (s *Server) Edges() map[string]int {
	counts := map[string]int{"current": 0, "overdue": 0, "refusing": 0}
	current := s.term.Load()
	if current == nil {
		return counts
	}
	current.table.mu.Lock()
	defer current.table.mu.Unlock()
	for e := range current.table.edges {
		switch {
		case e.overdue:
			counts["overdue"]++
		case len(e.clusters.nacks)+len(e.listeners.nacks)+len(e.unsupported) > 0:
			counts["refusing"]++
		default:
			counts["current"]++
		}
	}
	return counts
}

// Agents counts the connected agents.
func (s *Server) Agents() int {
	if current := s.term.Load(); current != nil && current.table.Agents != nil {
		return current.table.Agents.count()
	}
	return 0
}
