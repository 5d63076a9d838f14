package resource

import (
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	"google.golang.org/protobuf/types/known/anypb"

	"gameserver.relay/relay/internal/route"
)

// BansName is the name of the resource that has an install's bans.
const BansName = namespace + "/bans"

const (
	bansFeature = "bans" // the client feature with which an edge asks for that resource
	bansKey     = "bans" // of its metadata
)

// AskForBans adds the client feature for bans to an edge's node.
func AskForBans(node *corev3.Node) {
	node.ClientFeatures = append(node.ClientFeatures, featurePrefix+bansFeature)
}

// Bans reports whether the edge has asked for the resource of EncodeBans.
func (c Capabilities) Bans() bool { return c.features[bansFeature] }

// EncodeBans returns a Listener with no address, as EncodePeers does. So a new edge has the bans before it has any route.
func EncodeBans(bans route.Bans) *Resource {
	return newResource(BansName, &listenerv3.Listener{Name: BansName, Metadata: encodeMetadata(map[string]any{bansKey: bans.Text()})})
}

// DecodeBans is the inverse of EncodeBans.
func DecodeBans(packed *anypb.Any) (route.Bans, error) {
	var l listenerv3.Listener
	d := decoder{maxSize: route.MaxBansSize}
	d.unpack(packed, &l, "name", "metadata")
	fields := metadata(l.GetMetadata()).GetFields()
	for name := range fields {
		if name != bansKey {
			d.refuse("the metadata key %.30q is unknown to this release", name)
		}
	}
	if d.err != nil {
		return nil, d.err
	}
	return route.ParseBans(fields[bansKey].GetStringValue())
}
