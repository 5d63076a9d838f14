package xds

import (
	"bytes"
	"fmt"
	"net"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"github.com/envoyproxy/go-control-plane/pkg/resource/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"gameserver.relay/relay/test/envoy"
	"gameserver.relay/relay/test/rig"
)

func TestMessageOverALimitIsNeverDecoded(t *testing.T) {
	wire := func(m proto.Message) []byte { return pack(m).GetValue() }
	// Messages that follow each other on the wire are one, with their lists joined.
	resources := func(n int, r *discoveryv3.Resource) []byte {
		return bytes.Repeat(wire(&discoveryv3.DeltaDiscoveryResponse{Resources: []*discoveryv3.Resource{r}}), n)
	}
	for want, data := range map[string][]byte{
		"resources has more than the limit of 262144 items": resources(maxResources+1, &discoveryv3.Resource{}),
		"more than the limit of 2097152 fields":             resources(30, &discoveryv3.Resource{Aliases: make([]string, 100_000)}),
		"nested deeper than the limit of 100":               resources(1, &discoveryv3.Resource{Metadata: envoy.Nested(40)}),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := unmarshal(data, new(discoveryv3.DeltaDiscoveryResponse))
		runtime.ReadMemStats(&after)
		assert.ErrorContains(t, err, want)
		assert.True(t, isOverLimit(err))
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(4<<20), want)
	}

	var most discoveryv3.DeltaDiscoveryResponse
	require.NoError(t, unmarshal(resources(maxResources, &discoveryv3.Resource{Name: "a", Version: "1", Resource: pack(envoy.EDSCluster("a"))}), &most))
	assert.Len(t, most.GetResources(), maxResources)
}

func FuzzUnmarshal(f *testing.F) {
	f.Add(pack(&request{Node: &corev3.Node{Metadata: envoy.Nested(3).GetFilterMetadata()["a"]}, InitialResourceVersions: map[string]string{"a": "1"}}).GetValue())
	f.Fuzz(func(t *testing.T, data []byte) {
		var ours, theirs request
		err, want := unmarshal(data, &ours), proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(data, &theirs)
		if !isOverLimit(err) {
			require.Equal(t, want == nil, err == nil, "%v, and %v", want, err)
		}
	})
}

func TestEdgeHoldsOnlySoManyResources(t *testing.T) {
	a := newAssembly(newSink())
	for i := range maxResources {
		a.versions[resource.ClusterType][fmt.Sprint(i)] = ""
	}
	response := responseOf(envoy.Cluster("it", ""), envoy.Cluster("held", ""))
	response.Resources[1].Name = "0"
	assert.Equal(t, map[string]error{"it": errTooMany}, a.take(response).refused, "one that it has can still change")
}

// flapping is a control plane that sends an empty table, and hangs up.
type flapping struct {
	ads
	streams atomic.Int32
}

func (f *flapping) DeltaAggregatedResources(stream deltaStream) error {
	f.streams.Add(1)
	_ = stream.Send(&discoveryv3.DeltaDiscoveryResponse{TypeUrl: resource.ClusterType})
	return stream.Send(&discoveryv3.DeltaDiscoveryResponse{TypeUrl: resource.ListenerType})
}

func TestEdgeBacksOffFromStreamsThatDoNotLast(t *testing.T) {
	listener, server, plane := rig.Must(net.Listen("tcp", "127.0.0.1:0"))(t), grpc.NewServer(), &flapping{}
	discoveryv3.RegisterAggregatedDiscoveryServiceServer(server, plane)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	start := time.Now()
	go NewClient(ClientOptions{Address: listener.Addr().String(), Log: quiet}, newSink()).Run(t.Context(), func() {})
	rig.Eventually(t, "six streams", func() bool { return plane.streams.Load() >= 6 })
	assert.Greater(t, time.Since(start), 10*firstBackoff, "five pauses that don't grow come to half of this")
}
