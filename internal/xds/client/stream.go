package client

import (
	"context"
	"fmt"
	"maps"
	"slices"

	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"gameserver.relay/relay/internal/xds/resource"
)

// streamRoutes runs one ADS stream until it fails. It calls synced when the sink has the whole table.
func (c *Client) streamRoutes(ctx context.Context, conn *grpc.ClientConn, synced func(routes int)) error {
	ads, err := discoveryv3.NewAggregatedDiscoveryServiceClient(conn).DeltaAggregatedResources(ctx)
	if err != nil {
		return err
	}

	// Errors of Send are ignored, since Recv then returns the cause.
	subscribed := map[string]bool{}
	request := func(r *resource.Request) {
		if !subscribed[r.TypeUrl] {
			// Given the versions, the control plane sends only what has changed or been removed.
			r.Node, r.InitialResourceVersions, subscribed[r.TypeUrl] = c.node, c.cache.versions[r.TypeUrl], true
		}
		_ = ads.Send(r)
	}
	requestEndpoints := func(subscribe, unsubscribe []string) {
		if len(subscribe) > 0 || len(unsubscribe) > 0 && subscribed[resource.EndpointType] { // an empty first request would be a wildcard
			request(&resource.Request{TypeUrl: resource.EndpointType, ResourceNamesSubscribe: subscribe, ResourceNamesUnsubscribe: unsubscribe})
		}
	}
	request(&resource.Request{TypeUrl: resource.ClusterType})
	requestEndpoints(slices.Collect(maps.Keys(c.cache.clustersByEDSName)), nil)
	request(&resource.Request{TypeUrl: resource.ListenerType})

	var lastNACK string
	for received := map[string]bool{}; ; {
		response, err := ads.Recv()
		if len(response.GetResources()) > resource.MaxCount {
			err = status.Errorf(codes.ResourceExhausted, "resources has more than the limit of %d items", resource.MaxCount)
		}
		if err != nil {
			return err
		}
		u := c.cache.apply(response)
		reply := resource.Reply(response, u.refused)
		if nack := reply.GetErrorDetail().GetMessage(); nack != "" && nack != lastNACK {
			name := slices.Min(slices.Collect(maps.Keys(u.refused)))
			c.options.Log.Error("resource refused", "resource", fmt.Sprintf("%.200s", name), "error", u.refused[name], "others", len(u.refused)-1)
			lastNACK = nack
		}
		_ = ads.Send(reply)
		requestEndpoints(u.subscribe, u.unsubscribe)

		received[response.GetTypeUrl()] = true
		if synced != nil && received[resource.ClusterType] && received[resource.ListenerType] && c.cache.hasAllEndpoints() {
			synced(len(c.cache.listeners))
			synced = nil
			if c.options.OutboundSources != nil {
				go reportSources(ctx, conn, c.options.OutboundSources)
			}
		}
	}
}
