package resource

import (
	"crypto/sha256"
	"fmt"
	"net/netip"

	xdscore "github.com/cncf/xds/go/xds/core/v3"
	xdsmatcher "github.com/cncf/xds/go/xds/type/matcher/v3"
	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	endpointv3 "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	tcpproxy "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/tcp_proxy/v3"
	udpproxy "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/udp/udp_proxy/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/route/codec"
)

// ListenerName is the name of a route's Listener, such as "udp/20001".
func ListenerName(key route.Key) string { return key.String() }

// clusterName changes with the owner. An edge ends a route's sessions when its
// listener names another cluster, and keeps them when only endpoints change.
func clusterName(r route.Route) string {
	owner := sha256.Sum256([]byte(r.Owner))
	return fmt.Sprintf("%s/%x", r.Key, owner[:8])
}

// Encoded is a route with its resources. An edge that lacks a feature gets others: see Capabilities.
type Encoded struct {
	Route             route.Route
	Listener, Cluster *Resource

	features []string // that an edge needs in order to serve it
}

// Encode returns a route's resources. share is as for codec.Encode.
func Encode(r route.Route, share func(route.Networks) string) Encoded {
	attributes := codec.Encode(r, share)
	return Encoded{r, encodeListener(r, attributes), encodeCluster(r), attributes.Features()}
}

// Size is the most bytes that a route adds to one response, for an edge of this release or of v0.2.0.
// Listeners and clusters come in separate responses. A tenant's shared lists count, since each server
// can have its own. The operator's don't, since they are sent once for a whole pool.
func Size(r route.Route) int {
	size := func(resources ...*Resource) int { return proto.Size(&Response{Resources: resources}) }
	e := Encode(r, codec.ListName)
	listeners := size(e.Listener)
	for _, networks := range []route.Networks{r.Policy.Tenant.Allow, r.Policy.Tenant.Deny} {
		if name, text := codec.ShareList(networks); name != "" {
			listeners += size(EncodeList(name, text))
		}
	}
	return max(listeners, size(e.Cluster), size(v020.Listener(&e)))
}

func encodeListener(r route.Route, attributes codec.Attributes) *Resource {
	return newResource(ListenerName(r.Key), envoyListener(r, attributes))
}

func envoyListener(r route.Route, attributes codec.Attributes) *listenerv3.Listener {
	socket := socketAddress(netip.AddrPortFrom(r.Addr, r.Port))
	if !r.Addr.IsValid() {
		socket.Address, socket.Ipv4Compat = "::", true
	}
	l := &listenerv3.Listener{
		Name:     ListenerName(r.Key),
		Address:  &corev3.Address{Address: &corev3.Address_SocketAddress{SocketAddress: socket}},
		Metadata: encodeMetadata(attributes),
	}

	if r.Protocol == route.TCP {
		l.FilterChains = []*listenerv3.FilterChain{{Filters: []*listenerv3.Filter{{
			Name: "envoy.filters.network.tcp_proxy",
			ConfigType: &listenerv3.Filter_TypedConfig{TypedConfig: pack(&tcpproxy.TcpProxy{
				StatPrefix:       "relay",
				ClusterSpecifier: &tcpproxy.TcpProxy_Cluster{Cluster: clusterName(r)},
				IdleTimeout:      durationpb.New(0), // Envoy would close a quiet connection after an hour
			})},
		}}}}
		return l
	}
	socket.Protocol = corev3.SocketAddress_UDP
	action := &xdscore.TypedExtensionConfig{Name: "route", TypedConfig: pack(&udpproxy.Route{Cluster: clusterName(r)})}
	proxy := &udpproxy.UdpProxyConfig{
		StatPrefix: "relay",
		RouteSpecifier: &udpproxy.UdpProxyConfig_Matcher{Matcher: &xdsmatcher.Matcher{
			OnNoMatch: &xdsmatcher.Matcher_OnMatch{OnMatch: &xdsmatcher.Matcher_OnMatch_Action{Action: action}},
		}},
	}
	if r.IdleTimeout != 0 {
		proxy.IdleTimeout = durationpb.New(r.IdleTimeout)
	}
	l.ListenerFilters = []*listenerv3.ListenerFilter{{
		Name:       "envoy.filters.udp_listener.udp_proxy",
		ConfigType: &listenerv3.ListenerFilter_TypedConfig{TypedConfig: pack(proxy)},
	}}
	return l
}

// encodeCluster returns a route's Cluster, with its endpoints inline. Most routes have one
// server, so EDS would only add a round trip. Unless a route is balanced, each address has
// its own priority, so that Envoy doesn't balance over them either.
func encodeCluster(r route.Route) *Resource {
	name := clusterName(r)
	c := &clusterv3.Cluster{
		Name:                 name,
		ClusterDiscoveryType: &clusterv3.Cluster_Type{Type: clusterv3.Cluster_STATIC},
		LoadAssignment:       &endpointv3.ClusterLoadAssignment{ClusterName: name},
	}
	if r.ConnectTimeout != 0 {
		c.ConnectTimeout = durationpb.New(r.ConnectTimeout)
	}
	if r.Policy.Balance == route.LeastSessions {
		c.LbPolicy = clusterv3.Cluster_LEAST_REQUEST
	}
	if r.Exhaustive {
		c.Metadata = encodeMetadata(map[string]any{exhaustiveKey: true})
	}
	groups := &c.LoadAssignment.Endpoints
	for i, backend := range r.AllBackends() {
		address := &corev3.Address{Address: &corev3.Address_SocketAddress{SocketAddress: socketAddress(backend)}}
		e := &endpointv3.LbEndpoint{HostIdentifier: &endpointv3.LbEndpoint_Endpoint{Endpoint: &endpointv3.Endpoint{Address: address}}}
		if i >= len(r.Backends) {
			e.HealthStatus = corev3.HealthStatus_DRAINING
		}
		if i == 0 || r.Policy.Balance == 0 {
			*groups = append(*groups, &endpointv3.LocalityLbEndpoints{Priority: uint32(i)})
		}
		last := (*groups)[len(*groups)-1]
		last.LbEndpoints = append(last.LbEndpoints, e)
	}
	return newResource(name, c)
}

func socketAddress(a netip.AddrPort) *corev3.SocketAddress {
	return &corev3.SocketAddress{Address: a.Addr().String(), PortSpecifier: &corev3.SocketAddress_PortValue{PortValue: uint32(a.Port())}}
}
