package blackbox

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"github.com/envoyproxy/go-control-plane/pkg/resource/v3"
	"github.com/stretchr/testify/assert"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"gameserver.relay/relay/test/envoy"
	"gameserver.relay/relay/test/rig"
)

// playback is a control plane that sends each edge what the test has put in, and hangs up after a removal.
type playback struct {
	discoveryv3.UnimplementedAggregatedDiscoveryServiceServer
	responses chan *discoveryv3.DeltaDiscoveryResponse
	streams   atomic.Int32
}

func (p *playback) DeltaAggregatedResources(stream discoveryv3.AggregatedDiscoveryService_DeltaAggregatedResourcesServer) error {
	for p.streams.Add(1); ; {
		select {
		case response := <-p.responses:
			if _ = stream.Send(response); response.GetRemovedResources() != nil {
				return nil // so that only the next stream can take the next response
			}
		case <-stream.Context().Done():
			return nil
		}
	}
}

func TestResponseOverALimitLeavesTheRoutesAlone(t *testing.T) {
	t.Parallel()
	const overLimit = "an xDS message is over a limit"
	type response = discoveryv3.DeltaDiscoveryResponse
	for name, c := range map[string]struct {
		spoil     func(*response)
		log, want string
		backoff   time.Duration
	}{
		"size":  {func(r *response) { r.Nonce = strings.Repeat("x", 144<<20) }, overLimit, "larger than max", 5 * time.Second},
		"count": {func(r *response) { r.Resources = make([]*discoveryv3.Resource, 300_000) }, overLimit, "resources has more than the limit of 262144", 5 * time.Second},
		"depth": {func(r *response) { r.Resources = []*discoveryv3.Resource{{Metadata: envoy.Nested(4000)}} }, "the last routes stay", "exceeded maximum recursion depth", 0},
	} {
		t.Run(name, func(t *testing.T) {
			if !rig.Isolate(t) {
				return
			}
			plane, server, listener := &playback{responses: make(chan *response, 3)}, grpc.NewServer(), rig.ListenTCP(t, controlPlaneAddr)
			discoveryv3.RegisterAggregatedDiscoveryServiceServer(server, plane)
			go func() { _ = server.Serve(listener) }()
			t.Cleanup(server.Stop)
			for _, m := range []proto.Message{envoy.StaticCluster("game", "127.0.0.1", 7000), envoy.UDPListener("game", 20000, "cluster: game")} {
				packed := rig.Must(anypb.New(m))(t)
				plane.responses <- &response{TypeUrl: packed.GetTypeUrl(), Resources: []*discoveryv3.Resource{{Name: "game", Resource: packed}}}
			}
			edge, udp, player := startEdge(t).WaitReady(), rig.ListenUDP(t, backend), rig.Player(t)
			source := player.RoundTrip(endpoint, udp, "hello")

			bad := &response{TypeUrl: resource.ListenerType, RemovedResources: []string{"game"}}
			c.spoil(bad)
			plane.responses <- bad
			edge.WaitLog(c.want)
			edge.WaitLog(c.log)
			assert.Zero(t, edge.Metric("relay_xds_connected"))
			assert.Equal(t, source, player.RoundTrip(endpoint, udp, "none of it is taken"))
			rig.Eventually(t, "the edge to come back", func() bool { return plane.streams.Load() > 1 })

			sent := time.Now()
			plane.responses <- bad
			rig.Eventually(t, "the edge to come back again", func() bool { return plane.streams.Load() > 2 })
			assert.Greater(t, time.Since(sent), c.backoff)
		})
	}
}

func TestResourceOverALimitIsNACKed(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	udp, plane, cluster := rig.ListenUDP(t, backend), startControlPlane(t), envoy.StaticCluster("game", "127.0.0.1", 7000)
	plane.set(envoy.UDPListener("game", 20000, "cluster: game"), cluster)
	edge := startEdge(t).WaitReady()

	deep, large, wrapped := envoy.UDPListener("game", 20005, "cluster: game"), envoy.UDPListener("large", 20001, "cluster: game"), envoy.UDPListener("wrapped", 20002, "cluster: game")
	deep.Metadata, large.StatPrefix = envoy.Nested(20), strings.Repeat("x", 64<<10)
	for config, i := wrapped.ListenerFilters[0].GetTypedConfig(), 0; i < 500; i++ {
		outer := rig.Must(anypb.New(config))(t)
		config.TypeUrl, config.Value = outer.GetTypeUrl(), outer.GetValue()
	}
	plane.set(deep, large, wrapped, cluster)
	plane.waitNACK("game: it is damaged, or nested deeper than the limit of 32")
	plane.waitNACK("large: it is larger than the limit of 64 KiB")
	plane.waitNACK(`wrapped: "type.googleapis.com/google.protobuf.Any" is not supported here`)
	rig.Player(t).RoundTrip(endpoint, udp, "the last good version runs on")
	assert.Equal(t, 1, edge.Metric("relay_xds_connected"))
}
