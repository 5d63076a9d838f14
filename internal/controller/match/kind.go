package match

import (
	"cmp"
	"strings"

	"gameserver.relay/relay/internal/controller/event"
	"gameserver.relay/relay/internal/controller/spec"
	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// TokensTaken starts the Event of a server that has asked for another's token. It must stay as v0.2.0 has it.
const TokensTaken = "another server has"

// kind is all that the controller knows about one multiplexed route.Kind.
type kind struct {
	// read sets what a server requests, and what is wrong with that. pool is nil if it has been removed.
	read func(m *Server, s *discovery.Server, pool *spec.Pool)

	// conflict returns the event.Warning for a server that lacks a match that it needs.
	conflict func(m *Server) error

	named, secret bool // see Server.Named and Server.Secret
}

var kinds = map[route.Kind]kind{
	route.ByToken: {read: readTokens, conflict: tokenConflict, secret: true},
	route.ByName:  {read: readName, conflict: nameConflict, named: true},

	// A ticket has the server's own namespace and name, so there is nothing to ask for, and nobody else can have it.
	route.ByTicket: {read: func(*Server, *discovery.Server, *spec.Pool) {}, conflict: func(*Server) error { return nil }},
}

// Known reports whether this release can serve a kind. A later release may have stored others.
func Known(k route.Kind) bool {
	_, known := kinds[k]
	return known
}

// Named reports whether the server's match is one name, of a host and a path. A name is published, can overlap
// another, and is quarantined after use.
func (s *Server) Named() bool { return kinds[s.Kind].named }

// Secret reports whether the server's matches are secrets, which are compared whole, and stored encrypted.
func (s *Server) Secret() bool { return kinds[s.Kind].secret }

// Read sets Requested and Err from the server's object. pool is nil if it has been removed.
func (s *Server) Read(object *discovery.Server, pool *spec.Pool) { kinds[s.Kind].read(s, object, pool) }

// Conflict returns an event.Warning if another server has a match that this one needs.
func (s *Server) Conflict() error { return kinds[s.Kind].conflict(s) }

func readTokens(m *Server, s *discovery.Server, _ *spec.Pool) {
	tokens, err := spec.Tokens(s, int(m.Capture.Size))
	m.Requested, m.Err = tokens, event.Warn(event.ReasonTokenRefused, err)
}

func tokenConflict(m *Server) error {
	if refused := len(m.Requested) - len(m.Granted); refused > 0 {
		return event.Warnf(event.ReasonTokenRefused, "%s %d of the tokens in %s, and keeps them", TokensTaken, refused, discovery.TokensAnnotation)
	}
	return nil
}

func readName(m *Server, s *discovery.Server, pool *spec.Pool) {
	if !m.Fits(pool) {
		return
	}
	// The Secrets may be from earlier options than the name, so the two are checked together.
	checkTLS := func(name string) error { return pool.CheckTLSName(name, s.Key, m.Policy.Secrets) }
	name, err := pool.NameOf(s)
	if err == nil {
		err = checkTLS(name)
	}
	if m.Err = event.Warn(event.ReasonInvalidOption, err); err == nil {
		m.Requested = []string{name}
	} else if len(m.Requested) > 0 && (!pool.AllowsName(m.Requested[0], s.Namespace) || checkTLS(m.Requested[0]) != nil) {
		m.Requested = nil // it keeps its last valid name only while the template allows that
	}
}

func nameConflict(m *Server) error {
	if m.Granted != nil {
		return nil
	}
	const format = "another server has the name %s, or one that some of the same connections would match, and this one will get it when that has gone"
	return cmp.Or(m.Err, event.Warnf(event.ReasonNameTaken, format, strings.Join(m.Requested, ""))) // an invalid name explains it better
}
