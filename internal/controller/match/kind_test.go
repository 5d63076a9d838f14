package match

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"gameserver.relay/relay/internal/controller/spec"
	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// A server whose options are refused keeps its last Secrets, and its name is read apart from those.
func TestLastGoodCertificateDoesNotFollowANewName(t *testing.T) {
	pool := &spec.Pool{Classifier: spec.Classifier{Kind: route.ByName}, NameTemplate: "{name}.example.com"}
	m := &Server{Classifier: pool.Classifier, Requested: []string{"arena.example.com"}}
	m.Policy.Secrets = "own"
	m.Read(&discovery.Server{Key: discovery.Key{Namespace: "ours", Name: "arena"}, Host: "shared.example.com", Path: "/ws"}, pool)
	assert.ErrorContains(t, m.Err, "offered this certificate")
	assert.Equal(t, []string{"arena.example.com"}, m.Requested)
}
