// Package discovery watches a cluster for game servers, and reduces each to a
// value that says nothing of which operator runs it.
package discovery

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"gameserver.relay/relay/internal/route"
)

// The labels and annotations on a game server. Every other annotation under
// Prefix is an option.
const (
	Prefix              = "gameserver.relay/"
	PoolLabel           = Prefix + "pool"
	ReadyLabel          = Prefix + "ready"
	EndpointAnnotation  = Prefix + "endpoint"
	EndpointsAnnotation = Prefix + "endpoints"
)

// DefaultPool serves the servers that a selector picks.
const DefaultPool = "default"

// Key names a server and its Pod.
type Key = types.NamespacedName

// Kind is a type of API object.
type Kind struct {
	Name     string
	Resource schema.GroupVersionResource
}

// APIVersion is the kind's group and version.
func (k Kind) APIVersion() string { return k.Resource.GroupVersion().String() }

// Phase is how far along its life a server is.
type Phase uint8

// The phases, in order.
const (
	Starting  Phase = iota // its operator is still setting it up, so don't write to it
	Waiting                // for players
	Allocated              // to a match
	Ended                  // though its Pod may still have players
)

// Server is a game server. Its values are shared, and must not be modified.
type Server struct {
	Key
	Kind    *Kind
	UID     types.UID
	Version string // the resourceVersion

	Phase    Phase
	Deleting bool

	Pool    string            // empty unless it has opted in
	Options map[string]string // without Prefix
	Ports   []Port            // in the order declared

	// PortsPending says that the ports' numbers aren't final.
	PortsPending bool

	// Published is what the object says now. Anyone may have written it.
	Published Published
}

// Live reports whether new players could be sent to the server.
func (s *Server) Live() bool { return !s.Deleting && s.Phase != Ended }

// Port is a port that a server declares.
type Port struct {
	Name     string
	Protocol route.Protocol
	Number   uint16 // on the Pod; 0 if the declaration has none
}

// Published is the part of a server's object that tells others where it is.
type Published struct {
	Endpoint, Endpoints, Ready string
	Addresses                  []Address // all of status.addresses
}

// Address is an entry in a server's status.addresses.
type Address struct {
	Type    string `json:"type"`
	Address string `json:"address"`
}
