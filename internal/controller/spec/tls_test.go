package spec

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

func FuzzSecretsAnnotation(f *testing.F) {
	for _, text := range []string{"a", "a, b.c\nd", "theirs/a", "a,theirs/a", "/a", "Off", ",", "a deny=::/0"} {
		f.Add(text)
	}
	pool := &Pool{AllowTLSSecrets: true}
	f.Fuzz(func(t *testing.T, text string) {
		o, err := pool.OptionsOf(&discovery.Server{Key: discovery.Key{Namespace: "ours"}, Options: map[string]string{"tls-secret": text}}, discovery.Pod{})
		if err != nil {
			return
		}
		require.LessOrEqual(t, len(strings.Fields(string(o.Policy.Secrets))), 1, "it is stored as one word")
		for _, key := range o.Policy.Secrets.Keys("ours") {
			require.Equal(t, "ours", key.Namespace)
		}
	})
}

func TestOwnCertificateNeedsAnOwnHost(t *testing.T) {
	for _, c := range []struct {
		template, chosen string
		namespaces       map[string]int
		allowed          bool
	}{
		{"{name}.example.com", "", nil, true},
		{"*.{name}.example.com", "", nil, true},
		{"{name}.example.com", "other.example.com", nil, false},
		{"{name}.example.com/ws", "", nil, false},
		{"/{namespace}/{name}", "", nil, false},
		{"example.com/{namespace}/{name}", "", nil, false},
		{"{name}-{namespace}.example.com/ws", "", nil, false},
		{"{namespace}.{name}.example.com/ws", "", nil, false},
		{"team-{namespace}.example.com/{name}", "", nil, true},
		{"{name}.{namespace}.example.com", "other.ours.example.com/ws", nil, true},
		{"/{name}", "example.com/ws", map[string]int{"ours": 0}, true},
		{"/{name}", "example.com/ws", map[string]int{"ours": 0, "theirs": 0}, false},
	} {
		pool := &Pool{Classifier: Classifier{Kind: route.ByName}, NameTemplate: c.template, Namespaces: c.namespaces, AllowTLSSecrets: true}
		s := &discovery.Server{Key: discovery.Key{Namespace: "ours", Name: "arena"}, Host: c.chosen, Options: map[string]string{"tls-secret": "own"}}
		_, err := pool.NameOf(s)
		require.NoError(t, err, c)
		_, err = pool.OptionsOf(s, discovery.Pod{})
		assert.Equal(t, c.allowed, err == nil, "%v: %v", c, err)
	}
}

func TestOnlyTheTemplateGivesAWildcard(t *testing.T) {
	for template, choices := range map[string]map[string]bool{
		"{name}.example.com":             {"*": false, "*.example.com": false, "*.a.example.com": false, "other.test": true},
		"{name}.{namespace}.example.com": {"*.ours.example.com": false},
		"*.{name}.example.com":           {"": true, "*.other.example.com": true, "*.example.com": false, "*": false},
		"*/{namespace}/{name}":           {"": true},
	} {
		for host, allowed := range choices {
			_, err := (&Pool{NameTemplate: template}).NameOf(&discovery.Server{Key: discovery.Key{Namespace: "ours", Name: "arena"}, Host: host})
			assert.Equal(t, allowed, err == nil, "%s: %s: %v", template, host, err)
		}
	}
}
