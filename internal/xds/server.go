package xds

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
)

// ServerOptions configure a Server.
type ServerOptions struct {
	TLS        *tls.Config   // nil for plaintext
	AckTimeout time.Duration // how long an edge is waited for
	Log        *slog.Logger
}

// Server is a controller's xDS port. It turns edges away until it is offered a
// table, so they never take part of one for the whole.
type Server struct {
	options ServerOptions
	offer   atomic.Pointer[offer]
}

type offer struct {
	table *Table
	ctx   context.Context
}

// NewServer returns a server with no table.
func NewServer(o ServerOptions) *Server { return &Server{options: o} }

// Serve accepts edges until ctx ends.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	options := []grpc.ServerOption{
		grpc.MaxRecvMsgSize(maxMessageSize), // a reconnecting edge lists all that it has
		grpc.ForceServerCodecV2(newCodec()),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingInterval, Timeout: pingTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
	}
	if s.options.TLS != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(s.options.TLS)))
	}
	server := grpc.NewServer(options...)
	discoveryv3.RegisterAggregatedDiscoveryServiceServer(server, ads{s})
	defer context.AfterFunc(ctx, server.Stop)()
	if err := server.Serve(listener); ctx.Err() == nil {
		return fmt.Errorf("xDS server: %w", err)
	}
	return nil
}

// Offer serves a table, which must be whole, until ctx ends. Its edges are then
// sent away, to find the next leader.
func (s *Server) Offer(ctx context.Context, t *Table) {
	t.mu.Lock()
	t.offered = time.Now()
	t.mu.Unlock()
	o := &offer{t, ctx}
	s.offer.Store(o)
	go func() {
		defer s.offer.CompareAndSwap(o, nil)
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

// Edges counts the connected edges in each state.
func (s *Server) Edges() map[string]int {
	counts := map[string]int{"current": 0, "overdue": 0, "refusing": 0}
	o := s.offer.Load()
	if o == nil {
		return counts
	}
	o.table.mu.Lock()
	defer o.table.mu.Unlock()
	for e := range o.table.edges {
		switch {
		case e.overdue:
			counts["overdue"]++
		case len(e.clusters.refused)+len(e.listeners.refused) > 0:
			counts["refusing"]++
		default:
			counts["current"]++
		}
	}
	return counts
}
