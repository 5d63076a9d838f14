package xds

import (
	"cmp"
	"context"

	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"github.com/envoyproxy/go-control-plane/pkg/resource/v3"
	"github.com/envoyproxy/go-control-plane/pkg/server/delta/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
)

var (
	errNotLeading = status.Error(codes.Unavailable, "this controller is not leading")
	errOnlyDelta  = status.Error(codes.Unimplemented, "only incremental xDS is served: use api_type DELTA_GRPC")
)

// maxTypes is more than Envoy has.
const maxTypes = 32

// ads is a Server's gRPC service.
type ads struct{ server *Server }

type deltaStream = discoveryv3.AggregatedDiscoveryService_DeltaAggregatedResourcesServer

func (a ads) DeltaAggregatedResources(stream deltaStream) error {
	o := a.server.offer.Load()
	if o == nil || o.ctx.Err() != nil {
		return errNotLeading
	}
	ctx, end := context.WithCancelCause(o.ctx)
	defer end(nil)
	e := &edge{table: o.table}
	err := delta.NewServer(ctx, e, e).DeltaStreamHandler(&boundedStream{deltaStream: stream, end: end, types: map[string]bool{}}, resource.AnyType)
	if cause := context.Cause(ctx); isOverLimit(cause) {
		from, _ := peer.FromContext(stream.Context())
		a.server.options.Log.Warn("edge's request is over a limit", "from", from.Addr.String(), "error", cause)
		return cause
	}
	return cmp.Or(err, errNotLeading)
}

func (ads) StreamAggregatedResources(discoveryv3.AggregatedDiscoveryService_StreamAggregatedResourcesServer) error {
	return errOnlyDelta
}

// boundedStream holds an edge's requests to the limits. go-control-plane's
// server remembers every type and name that it is asked for.
type boundedStream struct {
	deltaStream
	end func(error) // that server drops Recv's error, so it is told here too

	types map[string]bool
	names int
}

func (s *boundedStream) Recv() (*request, error) {
	r := new(request)
	err := receive(s, r)
	s.types[r.GetTypeUrl()] = true
	s.names += len(r.GetResourceNamesSubscribe())
	switch {
	case len(s.types) > maxTypes:
		err = overLimit("more than the limit of %d types are asked for", maxTypes)
	case s.names > maxResources:
		err = overLimit("more than the limit of %d names are asked for", maxResources)
	}
	if isOverLimit(err) {
		s.end(err)
	}
	return r, err
}
