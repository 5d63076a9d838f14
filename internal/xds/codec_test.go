package xds

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"github.com/envoyproxy/go-control-plane/pkg/resource/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/structpb"
	"pgregory.net/rapid"

	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/test/envoy"
)

var anyRoute = rapid.Custom(func(t *rapid.T) route.Route {
	r := route.Route{
		Key: route.Key{
			Protocol: rapid.SampledFrom([]route.Protocol{route.UDP, route.TCP}).Draw(t, "protocol"),
			Addr:     rapid.SampledFrom([]netip.Addr{{}, netip.IPv6Unspecified(), netip.MustParseAddr("192.0.2.1")}).Draw(t, "addr"),
			Port:     rapid.Uint16Range(1, 3).Draw(t, "port"),
		},
		Name:           rapid.String().Draw(t, "name"),
		Owner:          rapid.SampledFrom([]string{"a", "b"}).Draw(t, "owner"),
		Closed:         rapid.Bool().Draw(t, "closed"),
		ConnectTimeout: rapid.SampledFrom([]time.Duration{0, time.Second}).Draw(t, "timeout"),
	}
	backends := rapid.Permutation([]netip.AddrPort{netip.MustParseAddrPort("192.0.2.7:1"), netip.MustParseAddrPort("[2001:db8::7]:65535")}).Draw(t, "backends")
	if n := rapid.IntRange(0, 2).Draw(t, "count"); n > 0 {
		r.Backends = backends[:n]
	}
	if r.Protocol == route.UDP {
		r.IdleTimeout = r.ConnectTimeout
	}
	return r
})

func TestEncodedRoutesAreValidEnvoyResources(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := anyRoute.Draw(t, "route")
		require.NoError(t, encodeListener(r).ValidateAll())
		require.NoError(t, encodeCluster(r).ValidateAll())
	})
}

func responseOf(resources ...proto.Message) *discoveryv3.DeltaDiscoveryResponse {
	response := &discoveryv3.DeltaDiscoveryResponse{}
	for _, m := range resources {
		packed := pack(m)
		response.TypeUrl = packed.GetTypeUrl()
		response.Resources = append(response.Resources, &discoveryv3.Resource{Name: "it", Resource: packed})
	}
	return response
}

func refusedResources() map[string]proto.Message {
	edited := func(edit func(*listenerv3.Listener)) proto.Message {
		l := encodeListener(route.Route{Key: route.Key{Protocol: route.TCP, Port: 1}})
		edit(l)
		return l
	}
	return map[string]proto.Message{
		"TcpProxy.weighted_clusters is not supported": envoy.TCPListener("it", 1, "weighted_clusters: {}"),
		"idle_timeout must be 0 or unset":             envoy.TCPListener("it", 1, "cluster: a, idle_timeout: 5s"),
		"it names no cluster":                         envoy.UDPListener("it", 1, ""),
		"port 0 is not from 1 to 65535":               envoy.UDPListener("it", 0, "cluster: a"),
		"idle_timeout of 0s is not from":              envoy.UDPListener("it", 1, "cluster: a, idle_timeout: 0s"),
		"Cluster.health_checks is not supported":      envoy.Cluster("it", "health_checks: [{}]"),
		"cluster type ORIGINAL_DST":                   envoy.Cluster("it", "type: ORIGINAL_DST"),
		"must come over ADS":                          envoy.Cluster("it", "type: EDS"),
		`"game.internal" is not an IP address`:        envoy.StaticCluster("it", "game.internal", 1),
		"0.0.0.0 is not the address of a host":        envoy.StaticCluster("it", "0.0.0.0", 1),
		"it has 2 filter chains":                      edited(func(l *listenerv3.Listener) { l.FilterChains = append(l.FilterChains, l.FilterChains[0]) }),
		"larger than the limit of 64 KiB":             edited(func(l *listenerv3.Listener) { l.Name = strings.Repeat("x", 1<<16) }),
		"has a field that this release doesn't know":  edited(func(l *listenerv3.Listener) { l.ProtoReflect().SetUnknown([]byte{0xf8, 0x7f, 1}) }),
		"is not supported here, only": edited(func(l *listenerv3.Listener) {
			l.FilterChains[0].Filters[0].GetTypedConfig().TypeUrl = "type.googleapis.com/other.Filter"
		}),
		`policy "allow" is unknown`: edited(func(l *listenerv3.Listener) {
			l.Metadata.FilterMetadata[metadataKey].Fields["allow"] = structpb.NewStringValue("192.0.2.0/24")
		}),
	}
}

func TestRefusalsGiveTheReason(t *testing.T) {
	for want, m := range refusedResources() {
		sink := newSink()
		assert.ErrorContains(t, newAssembly(sink).take(responseOf(m)).refused["it"], want)
		assert.Empty(t, sink.routes())
	}
}

func FuzzResources(f *testing.F) {
	for _, m := range refusedResources() {
		f.Add(pack(m).GetValue())
	}
	f.Add(pack(encodeListener(route.Route{Key: route.Key{Port: 1}})).GetValue())
	f.Add(pack(envoy.Endpoints("it", "192.0.2.1", 1)).GetValue())
	f.Fuzz(func(t *testing.T, data []byte) {
		sink := newSink()
		a := newAssembly(sink)
		for _, typeURL := range []string{resource.ClusterType, resource.EndpointType, resource.ListenerType} {
			a.take(&discoveryv3.DeltaDiscoveryResponse{TypeUrl: typeURL, Resources: []*discoveryv3.Resource{
				{Name: "it", Resource: &anypb.Any{TypeUrl: typeURL, Value: data}},
			}})
		}
		for key := range sink.routes() {
			require.NotZero(t, key.Port)
		}
	})
}

func FuzzRefusals(f *testing.F) {
	f.Add("Error adding/updating listener(s) udp/1: cannot bind\ntcp/1: cannot bind\n")
	f.Add("no names here")
	f.Fuzz(func(t *testing.T, message string) {
		sent := map[string]bool{"udp/1": true, "tcp/1": true}
		reasons := parseRefusals(message, sent)
		require.NotEmpty(t, reasons, "a NACK is never taken for an ACK")
		for name := range reasons {
			require.True(t, sent[name])
		}
	})
}
