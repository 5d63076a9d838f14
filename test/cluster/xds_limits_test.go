package cluster

import (
	"fmt"
	"strings"
	"testing"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"github.com/envoyproxy/go-control-plane/pkg/resource/v3"
	"github.com/stretchr/testify/assert"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"gameserver.relay/relay/test/envoy"
	"gameserver.relay/relay/test/rig"
)

func TestRequestOverALimitEndsOnlyItsStream(t *testing.T) {
	w := newWorld(t)
	c := w.control(w.fixedPool(10))
	edge := w.edge().WaitReady()
	conn := rig.Must(grpc.NewClient(c.xds, grpc.WithTransportCredentials(insecure.NewCredentials())))(t)
	defer conn.Close()

	const tooDeep = "exceeded maximum recursion depth"
	type request = discoveryv3.DeltaDiscoveryRequest
	var types []*request
	for i := range 33 {
		types = append(types, &request{TypeUrl: fmt.Sprint("type.test/", i)})
	}
	names := &request{TypeUrl: resource.EndpointType, ResourceNamesSubscribe: make([]string, 200_000)}
	for want, requests := range map[string][]*request{
		"larger than max":                     {{TypeUrl: strings.Repeat("x", 144<<20)}},
		tooDeep:                               {{Node: &corev3.Node{Metadata: envoy.Nested(4000).GetFilterMetadata()["a"]}}},
		"more than the limit of 262144 items": {{ResourceNamesUnsubscribe: make([]string, 300_000)}},
		"more than the limit of 262144 names": {names, names},
		"more than the limit of 32 types":     types,
	} {
		stream := rig.Must(discoveryv3.NewAggregatedDiscoveryServiceClient(conn).DeltaAggregatedResources(t.Context()))(t)
		for _, r := range requests {
			_ = stream.Send(r) // Recv has the reason
		}
		_, err := stream.Recv()
		code := codes.ResourceExhausted
		if want == tooDeep {
			code = codes.Internal // as for any message that gRPC can't decode
		}
		assert.Equal(t, code, status.Code(err), want)
		assert.ErrorContains(t, err, want)
		c.WaitLog(want)
	}
	w.launch("arena").join()
	assert.Equal(t, 1, strings.Count(edge.Log(), "routes are current"), "the real edge's stream goes on")
}
