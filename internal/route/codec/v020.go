package codec

import "gameserver.relay/relay/internal/route"

// v0.2.0 has no kind, no restrictions and no shared lists, and refuses a route that has them.
// This file is all that the codec needs in order to work with it during an upgrade.

// V020Features are those of v0.2.0, which doesn't announce any.
var V020Features = []string{
	"name", "tenant", "closed", "member", "matches", "token-size", "token-prefix", "token-strip", "policy",
	"policy.allow", "policy.deny", "policy.max-server-sessions", "policy.session-rate", "policy.packet-rate",
	"policy.proxy-protocol", "policy.sidecar", "policy.balance", "policy.max-connection-age",
}

// V020Translated are the features that EncodeV020 expresses by those of v0.2.0.
var V020Translated = []string{
	"kind", "kind.token", "kind.name", "restrictions", "allow-list", "deny-list", "restrictions-allow-list", "restrictions-deny-list",
	spliceFeature,
}

// EncodeV020 is Encode for v0.2.0, with the whole policy as one text. Whatever that
// release can't express stays in the attributes, and so shows in their Features.
func EncodeV020(r route.Route) Attributes {
	r.Policy = r.Policy.Flatten()
	if r.Policy.TCPPath == route.Splice { // the only path that it has
		r.Policy.TCPPath = 0
	}
	a := Encode(r, func(route.Networks) string { return "" })
	if r.Kind == v020Kind(r.Protocol) {
		delete(a, "kind")
	}
	return a
}

// InferKind adds the kind that v0.2.0 meant, if the attributes have a member and no kind.
func (a Attributes) InferKind(protocol route.Protocol) {
	if member, _ := a["member"].(string); member != "" && a["kind"] == nil {
		a["kind"] = string(v020Kind(protocol))
	}
}

func v020Kind(protocol route.Protocol) route.Kind {
	if protocol == route.UDP {
		return route.ByToken
	}
	return route.ByName
}
