package expose

import (
	"slices"
	"time"

	"gameserver.relay/relay/internal/controller/spec"
	"gameserver.relay/relay/internal/discovery"
)

// HasCertificates reports whether each of the Secrets has given the edges a pair that is still valid.
func (env *Env) HasCertificates(secrets []discovery.Key) bool {
	return !slices.ContainsFunc(secrets, func(key discovery.Key) bool {
		pair := env.Secrets.Status(key).Pair
		return pair == nil || pair.CheckDates(time.Now()) != nil
	})
}

// NextSecrets returns the Secrets to store for a server that asks for desired. current is a TCP binding under its name, or the zero value.
//
// Until the desired ones have certificates, a server that may have players keeps those that it has, and a
// new one must wait. So a route names a Secret only after the edges have been sent its pair.
func (env *Env) NextSecrets(s *Snapshot, current spec.Binding, desired spec.Secrets) (next spec.Secrets, ok bool) {
	switch {
	case env.HasCertificates(desired.Keys(s.Key.Namespace)):
		return desired, true
	case !s.Is(current.Owner) || current.Pool != s.Pool.Name:
		return "", false
	case env.MayHavePlayers(s):
		return current.Policy.Secrets, true
	}
	return desired, true // so that it is no longer served in plain text
}
