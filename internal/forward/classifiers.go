package forward

import (
	"maps"
	"slices"

	"gameserver.relay/relay/internal/forward/classify"
	"gameserver.relay/relay/internal/forward/classify/name"
	"gameserver.relay/relay/internal/forward/classify/token"
	"gameserver.relay/relay/internal/route"
)

// classifiers has every kind of multiplexed route. The data path needs only a line here for
// a new one. To be of use, it must also be selectable in the config file or by a pool.
var classifiers = map[route.Kind]classify.Kind{
	route.ByToken:  token.Kind,
	route.ByName:   name.Kind,
	route.ByTicket: classify.Locked,
}

// Kinds lists the kinds of multiplexed route that this build can classify.
func Kinds() []route.Kind { return slices.Sorted(maps.Keys(classifiers)) }
