package xds

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	endpointv3 "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	"google.golang.org/protobuf/types/known/anypb"

	"gameserver.relay/relay/internal/route"
)

// cluster is what a Cluster adds to a route.
type cluster struct {
	endpoints
	assignment     string // if set, the name to ask EDS for the endpoints by
	connectTimeout time.Duration
	balance        route.Balance
	exhaustive     bool
}

// endpoints is what a ClusterLoadAssignment does.
type endpoints struct {
	backends, draining []netip.AddrPort
	several            bool // servers, and not one server's address of each family
}

// The policies that hash do so by the player's address, which is all that an L4 proxy has.
var balances = map[clusterv3.Cluster_LbPolicy]route.Balance{
	clusterv3.Cluster_ROUND_ROBIN: route.RoundRobin, clusterv3.Cluster_RANDOM: route.RoundRobin,
	clusterv3.Cluster_LEAST_REQUEST: route.LeastSessions,
	clusterv3.Cluster_RING_HASH:     route.Hash, clusterv3.Cluster_MAGLEV: route.Hash,
}

// complete returns a listener's route with what its cluster says.
func (c *cluster) complete(r route.Route) route.Route {
	r.Backends, r.Draining, r.ConnectTimeout, r.Exhaustive = c.backends, c.draining, c.connectTimeout, c.exhaustive
	if c.several {
		r.Policy.Balance = cmp.Or(r.Policy.Balance, c.balance)
	}
	return r
}

func decodeCluster(packed *anypb.Any) (cluster, error) {
	var (
		c checker
		m clusterv3.Cluster
	)
	c.unpack(packed, &m, "name", "type", "load_assignment", "eds_cluster_config", "connect_timeout", "metadata", "lb_policy",
		"alt_stat_name", "dns_lookup_family") // moot, with no statistics and no names
	out := cluster{
		connectTimeout: c.timeout(m.GetConnectTimeout(), "connect_timeout"),
		balance:        balances[m.GetLbPolicy()],
		exhaustive:     isExhaustive(m.GetMetadata()),
	}
	if out.balance == 0 {
		c.refuse("lb_policy %s is not supported", m.GetLbPolicy())
	}
	switch m.GetType() {
	case clusterv3.Cluster_EDS:
		if source := m.GetEdsClusterConfig().GetEdsConfig(); source.GetAds() == nil && source.GetSelf() == nil {
			c.refuse("its endpoints must come over ADS")
		}
		out.assignment = cmp.Or(m.GetEdsClusterConfig().GetServiceName(), m.GetName())
	case clusterv3.Cluster_STATIC, clusterv3.Cluster_STRICT_DNS, clusterv3.Cluster_LOGICAL_DNS:
		out.endpoints = c.endpoints(m.GetLoadAssignment())
	default:
		c.refuse("cluster type %s is not supported", m.GetType())
	}
	return out, c.err
}

func decodeAssignment(packed *anypb.Any) (endpoints, error) {
	var (
		c checker
		m endpointv3.ClusterLoadAssignment
	)
	c.unpack(packed, &m, "cluster_name", "endpoints")
	e := c.endpoints(&m)
	return e, c.err
}

// endpoints puts the backends in order of priority.
func (c *checker) endpoints(assignment *endpointv3.ClusterLoadAssignment) (out endpoints) {
	c.only(assignment, "cluster_name", "endpoints")
	localities := slices.SortedStableFunc(slices.Values(assignment.GetEndpoints()), func(a, b *endpointv3.LocalityLbEndpoints) int {
		return cmp.Compare(a.GetPriority(), b.GetPriority())
	})
	families, standings := map[bool]bool{}, map[[2]uint32]bool{}
	for _, locality := range localities {
		c.only(locality, "locality", "priority", "lb_endpoints", "load_balancing_weight") // which Envoy too ignores by default
		for _, e := range locality.GetLbEndpoints() {
			c.only(e, "endpoint", "health_status", "metadata", "load_balancing_weight")
			c.only(e.GetEndpoint(), "address", "hostname")
			backend := c.address(e.GetEndpoint().GetAddress())
			switch health := e.GetHealthStatus(); {
			case health == corev3.HealthStatus_UNHEALTHY || health == corev3.HealthStatus_TIMEOUT:
			case health == corev3.HealthStatus_DRAINING:
				out.draining = append(out.draining, backend)
			case backend.Addr().IsUnspecified() || backend.Addr().IsMulticast():
				c.refuse("%s is not the address of a host", backend.Addr())
			default:
				out.backends, out.several = append(out.backends, backend), out.several || families[backend.Addr().Is4()]
				families[backend.Addr().Is4()] = true
				standings[[2]uint32{locality.GetPriority(), max(e.GetLoadBalancingWeight().GetValue(), 1)}] = true
			}
		}
	}
	if out.several && len(standings) > 1 {
		c.refuse("endpoints that are balanced must have the same priority and weight")
	}
	return out
}
