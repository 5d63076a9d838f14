package spec

import (
	"net/netip"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// Binding ties a public port to a port of one server. RelayPorts and RelayRoutes
// store it. With the server's Pod, it is all that a route is built from.
type Binding struct {
	Port      uint16
	Pool      string
	Owner     Owner
	Target    uint16  // the port that the server declares
	Protocols [2]bool // indexed by route.Protocol
	Policy    Policy
}

// Owner identifies a server. A later server of the same name is another Owner.
type Owner struct {
	discovery.Key
	Kind string
	UID  types.UID
}

// Policy is the options that a Binding stores, so that they still apply when the
// server's object is gone or its annotations have become invalid.
type Policy struct {
	OnlyAllocated bool   `json:"onlyAllocated"`
	IPFamily      string `json:"ipFamily"` // "IPv4", "IPv6", or empty for the player's
	Isolated      bool   `json:"isolated"`

	// Route is the server's own route.Policy, as text. The pool's is added when
	// routes are built, so a change to the pool reaches every server without a write.
	Route string `json:"route"`

	// These four are stored as words of Route. A release that doesn't know them then admits
	// no new players, where it would otherwise send them to the wrong port, serve them in plain text, or ask for no ticket.
	Agent    bool    `json:"-"` // the agent on the Pod's node takes the place of a sidecar
	SamePort bool    `json:"-"` // the game listens on its public port's number
	Secrets  Secrets `json:"-"` // its own or its pool's, with which TLS is ended on a TCP port
	Lock     Lock    `json:"-"` // its pool's

	Fixed            bool   `json:"fixed"`
	RetentionSeconds int64  `json:"retentionSeconds"` // 0 if unset
	WorkloadKind     string `json:"workloadKind"`
	WorkloadName     string `json:"workloadName"`

	// These let a shared port follow a rollout that changes its number on the Pods.
	PortName    string `json:"portName"`
	FirstTarget uint16 `json:"firstTargetPort"` // 0 unless the target has changed
}

// OwnerOf returns a server's identity.
func OwnerOf(s *discovery.Server) Owner { return Owner{Key: s.Key, Kind: s.Kind.Name, UID: s.UID} }

// Listeners returns a key for each protocol of the public port.
func (b Binding) Listeners() (keys []route.Key) {
	for p, on := range b.Protocols {
		if on {
			keys = append(keys, route.Key{Protocol: route.Protocol(p), Port: b.Port})
		}
	}
	return keys
}

// PodPort returns the port of the Pod that players are sent to.
func (b Binding) PodPort() uint16 {
	if b.Policy.SamePort {
		return b.Port
	}
	return b.Target
}

// Backends returns the Pod's addresses that the policy allows, with the given port.
func (p Policy) Backends(pod discovery.Pod, port uint16) (backends []netip.AddrPort) {
	for _, ip := range pod.IPs {
		if p.IPFamily == "" || ip.Is4() == (p.IPFamily == "IPv4") {
			backends = append(backends, netip.AddrPortFrom(ip, port))
		}
	}
	return backends
}

// A group is the Pods of a namespace that share a port. It owns that port as a server would.
// No object's name has a colon, so a group's key is never a server's.
const groupPrefix = "shared:"

// GroupKey returns the key of the named group.
func GroupKey(namespace, name string) discovery.Key {
	return discovery.Key{Namespace: namespace, Name: groupPrefix + name}
}

// IsGroup reports whether key is a group's.
func IsGroup(key discovery.Key) bool { return strings.HasPrefix(key.Name, groupPrefix) }

// GroupOf returns the group that a server, which may be nil, asks to be in.
func GroupOf(s *discovery.Server) (group discovery.Key, ok bool) {
	var o Options
	if s == nil || s.Kind == discovery.GameServer || s.Options["shared"] == "" || o.Set("shared", s.Options["shared"]) != nil {
		return discovery.Key{}, false
	}
	return GroupKey(s.Namespace, o.Shared), true
}
