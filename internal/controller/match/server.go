// Package match decides which server has each match, that is each token or name, in the pools that
// multiplex their servers on one port. It is to matches what package alloc is to ports, and does no I/O.
package match

import (
	"slices"
	"time"

	"gameserver.relay/relay/internal/controller/spec"
	"gameserver.relay/relay/internal/route"
)

// Server is one that players reach by a match. It has no port of its own, and so no RelayPort.
type Server struct {
	spec.Binding             // from its last valid options
	spec.Classifier          // from its pool
	Requested       []string // the matches that it asks for, sorted
	Granted         []string // those of them that it has
	Err             error    // what is wrong with the matches that it asks for

	// AnyHost says that the host in its name may be the one that players dial to reach a server whose
	// name is only a path, as the pool's own address is. Its name then overlaps those with the same path.
	AnyHost bool

	Published bool // its endpoints have the requested name
	Ended     bool // so it gives up any match that another server of its namespace asks for

	// QuarantineEnd, unless zero, says that its Pod has gone, and that its name is reserved until then.
	QuarantineEnd time.Time
}

// Keys are those of the server's routes. It has two if it is reached by ticket on both protocols.
func (s *Server) Keys() []route.Key {
	keys := s.Listeners()
	for i := range keys {
		keys[i].Member = s.Owner.Key.String()
	}
	return keys
}

// Fits reports whether a pool, which may be nil, routes by matches like the server's.
func (s *Server) Fits(pool *spec.Pool) bool {
	return pool.Multiplexed() && pool.Kind == s.Kind && pool.Capture.Size == s.Capture.Size
}

// LimitTo drops the requests that old didn't make, so that the server can lose matches and gain none.
func (s *Server) LimitTo(old Server) {
	s.Requested = slices.DeleteFunc(slices.Clone(s.Requested), func(text string) bool {
		_, found := slices.BinarySearch(old.Requested, text)
		return !found
	})
}
