package xds

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"time"

	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"github.com/envoyproxy/go-control-plane/pkg/resource/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"
)

// dialTimeout is short, because an address may be that of a controller that is
// gone, and the next one may be the leader's.
const dialTimeout = 2 * time.Second

func (c *Client) dial(host, address string) (*grpc.ClientConn, error) {
	security := insecure.NewCredentials()
	if c.options.TLS != nil {
		config, err := c.options.TLS(host)
		if err != nil {
			return nil, err
		}
		security = credentials.NewTLS(config)
	}
	return grpc.NewClient("passthrough:///"+c.options.Address,
		grpc.WithTransportCredentials(security),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
		}),
		grpc.WithConnectParams(grpc.ConnectParams{MinConnectTimeout: pingTimeout}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingInterval, Timeout: pingTimeout}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessageSize), grpc.ForceCodecV2(newCodec())))
}

// follow runs one stream until it fails. It calls synced when the sink has the whole table.
func (c *Client) follow(ctx context.Context, host, address string, synced func()) error {
	conn, err := c.dial(host, address)
	if err != nil {
		return err
	}
	defer conn.Close()
	stream, err := discoveryv3.NewAggregatedDiscoveryServiceClient(conn).DeltaAggregatedResources(ctx)
	if err != nil {
		return err
	}

	// A request that fails has broken the stream, and receive then says why.
	subscribed := map[string]bool{}
	send := func(r *request) {
		if !subscribed[r.TypeUrl] {
			// With the versions, the control plane sends only what has changed, removals too.
			r.Node, r.InitialResourceVersions, subscribed[r.TypeUrl] = c.node, c.assembly.versions[r.TypeUrl], true
		}
		_ = stream.Send(r)
	}
	follow := func(subscribe, unsubscribe []string) {
		if len(subscribe) > 0 || len(unsubscribe) > 0 && subscribed[resource.EndpointType] { // an empty first request is a wildcard
			send(&request{TypeUrl: resource.EndpointType, ResourceNamesSubscribe: subscribe, ResourceNamesUnsubscribe: unsubscribe})
		}
	}
	send(&request{TypeUrl: resource.ClusterType})
	follow(c.assembly.followed(), nil)
	send(&request{TypeUrl: resource.ListenerType})

	var lastRefusal string
	for heard := map[string]bool{}; ; {
		response := new(discoveryv3.DeltaDiscoveryResponse)
		if err := receive(stream, response); err != nil {
			return fmt.Errorf("%s: %w", address, err)
		}
		o := c.assembly.take(response)
		answer := &request{TypeUrl: response.GetTypeUrl(), ResponseNonce: response.GetNonce()}
		if len(o.refused) > 0 {
			answer.ErrorDetail = status.New(codes.InvalidArgument, formatRefusals(o.refused)).Proto()
			if message := answer.GetErrorDetail().GetMessage(); message != lastRefusal {
				name := slices.Min(slices.Collect(maps.Keys(o.refused)))
				c.options.Log.Error("resource refused", "resource", fmt.Sprintf("%.200s", name), "error", o.refused[name], "others", len(o.refused)-1)
				lastRefusal = message
			}
		}
		_ = stream.Send(answer)
		follow(o.subscribe, o.unsubscribe)

		heard[response.GetTypeUrl()] = true
		if heard[resource.ClusterType] && heard[resource.ListenerType] && c.assembly.complete() {
			synced()
			synced = func() {}
		}
	}
}
