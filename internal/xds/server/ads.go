package server

import (
	"cmp"
	"context"

	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	typeurl "github.com/envoyproxy/go-control-plane/pkg/resource/v3"
	"github.com/envoyproxy/go-control-plane/pkg/server/delta/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"gameserver.relay/relay/internal/xds/resource"
)

var (
	errNotLeading = status.Error(codes.Unavailable, "this controller is not leading")
	errOnlyDelta  = status.Error(codes.Unimplemented, "only incremental xDS is served: use api_type DELTA_GRPC")
)

// maxTypes is more types of resource than Envoy has.
const maxTypes = 32

// ads is a Server's gRPC service.
type ads struct{ server *Server }

type deltaStream = discoveryv3.AggregatedDiscoveryService_DeltaAggregatedResourcesServer

func (a ads) DeltaAggregatedResources(stream deltaStream) error {
	current := a.server.term.Load()
	if current == nil || current.ctx.Err() != nil {
		return errNotLeading
	}
	ctx, cancel := context.WithCancelCause(current.ctx)
	defer cancel(nil)
	e := &edge{table: current.table, authenticated: isAuthenticated(stream.Context())}
	err := delta.NewServer(ctx, e, e).DeltaStreamHandler(&limitedStream{deltaStream: stream, cancel: cancel, types: map[string]bool{}}, typeurl.AnyType)
	// gRPC's code for a message that is too large is ResourceExhausted, and for one that is nested too deeply Internal.
	if cause := context.Cause(ctx); status.Code(cause) == codes.ResourceExhausted || status.Code(cause) == codes.Internal {
		from, _ := peer.FromContext(stream.Context())
		a.server.options.Log.Warn("edge's request is over a limit", "from", from.Addr.String(), "error", cause)
		return cause
	}
	return cmp.Or(err, errNotLeading)
}

func (ads) StreamAggregatedResources(discoveryv3.AggregatedDiscoveryService_StreamAggregatedResourcesServer) error {
	return errOnlyDelta
}

// limitedStream bounds the types and names that an edge asks for, since the delta server remembers them all.
type limitedStream struct {
	deltaStream
	cancel context.CancelCauseFunc // keeps the error of Recv, which the delta server drops

	types map[string]bool
	names int
}

func (s *limitedStream) Recv() (*resource.Request, error) {
	r, err := s.deltaStream.Recv()
	s.types[r.GetTypeUrl()] = true
	s.names += len(r.GetResourceNamesSubscribe())
	switch {
	case len(s.types) > maxTypes:
		err = status.Errorf(codes.ResourceExhausted, "more than the limit of %d types are asked for", maxTypes)
	case s.names > resource.MaxCount:
		err = status.Errorf(codes.ResourceExhausted, "more than the limit of %d names are asked for", resource.MaxCount)
	case max(len(r.GetResourceNamesUnsubscribe()), len(r.GetInitialResourceVersions())) > resource.MaxCount:
		err = status.Errorf(codes.ResourceExhausted, "a list has more than the limit of %d items", resource.MaxCount)
	}
	if err != nil {
		s.cancel(err)
	}
	return r, err
}
