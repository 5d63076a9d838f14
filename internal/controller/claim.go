package controller

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// claim is a public port's record: who has it and for what, or who had it last.
type claim struct {
	terms
	retained bool // for the next server of its owner's name
	released bool
	since    time.Time // when it was taken, retained or released

	version string // of the RelayPort, when last seen
	stored  bool   // whether that object exists
}

// terms are the part of a claim that its server decides. With the server's Pod,
// they are all that its routes are made from.
type terms struct {
	port      uint16
	pool      string
	owner     owner
	target    uint16 // on the Pod
	protocols [2]bool
	policy    policy
}

// owner is one life of a server. Another of the same name is another owner.
type owner struct {
	discovery.Key
	kind string
	uid  types.UID
}

func ownerOf(s *discovery.Server) owner { return owner{Key: s.Key, kind: s.Kind.Name, uid: s.UID} }

// keys are the listeners of the port.
func (t terms) keys() []route.Key {
	var keys []route.Key
	for p, on := range t.protocols {
		if on {
			keys = append(keys, route.Key{Protocol: route.Protocol(p), Port: t.port})
		}
	}
	return keys
}
