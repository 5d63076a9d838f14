// Package resource converts between routes and Envoy's v3 resources, and has the
// rest of what the xDS server and client agree on: limits, client features and NACKs.
//
// A route is a Listener and a Cluster. These are standard, so Envoy can be an edge,
// and any control plane that keeps to plain TCP and UDP routes can drive a relay.
package resource

import (
	"crypto/sha256"
	"encoding/hex"
	"time"

	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	typeurl "github.com/envoyproxy/go-control-plane/pkg/resource/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
)

// The type URLs of the resources.
const (
	ListenerType = typeurl.ListenerType
	ClusterType  = typeurl.ClusterType
	EndpointType = typeurl.EndpointType
)

const (
	// MaxMessageSize has room for every port on both protocols in one response, and 16 MiB more for the tenants' certificates.
	// gRPC's default of 4 MiB is reached at about 9,000 routes.
	MaxMessageSize = (128 + 16) << 20

	// MaxCount is the most resources of one type, and is twice the number of those ports.
	MaxCount = 1 << 18

	maxResourceSize  = 64 << 10 // a hundred times a plain route's listener
	maxResourceDepth = 32
)

const (
	// KeepaliveTime is how long a stream is idle before it is pinged. gRPC allows no less.
	KeepaliveTime = 10 * time.Second

	// KeepaliveTimeout is how long a ping may go unanswered.
	KeepaliveTimeout = 5 * time.Second

	// MaxBackoff is the longest that an edge waits before it looks for the leader again.
	MaxBackoff = 2 * time.Second
)

type (
	// Request is a subscription, an ACK or a NACK.
	Request = discoveryv3.DeltaDiscoveryRequest
	// Response is a change to the resources of one type.
	Response = discoveryv3.DeltaDiscoveryResponse
	// Resource is one Listener or Cluster, with its name and version.
	Resource = discoveryv3.Resource
)

// newResource versions a message by its hash, so that a new leader sends an edge only what differs.
func newResource(name string, m proto.Message) *Resource {
	packed := pack(m)
	sum := sha256.Sum256(packed.GetValue())
	return &Resource{Name: name, Version: hex.EncodeToString(sum[:]), Resource: packed}
}

// pack is deterministic, so that every controller computes the same version.
func pack(m proto.Message) *anypb.Any {
	packed := &anypb.Any{}
	must(anypb.MarshalFrom(packed, m, proto.MarshalOptions{Deterministic: true}))
	return packed
}

// must is for encoding, which fails only on invalid UTF-8. Kubernetes names are ASCII.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
