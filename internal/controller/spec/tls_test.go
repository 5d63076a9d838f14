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
		{"{name}.{namespace}.example.com", "other.ours.example.com", nil, true},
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

func TestOnlyThePoolDecidesToEndTLSForPaths(t *testing.T) {
	for _, c := range []struct {
		template, secret string
		namespaces       map[string]int
		allowed          bool
	}{
		{"{name}.{namespace}.example.com", "", nil, false},
		{"{name}.{namespace}.example.com/", "own", nil, false},
		{"{name}.{namespace}.example.com", "off", nil, true},
		{"{name}.{namespace}.example.com", "", map[string]int{"ours": 0}, true},
		{"{name}.{namespace}.example.com/ws", "", nil, true},
	} {
		pool := &Pool{Classifier: Classifier{Kind: route.ByName}, NameTemplate: c.template, Namespaces: c.namespaces, AllowTLSSecrets: true}
		pool.Defaults.Policy.Secrets = "relay/play"
		s := &discovery.Server{Key: discovery.Key{Namespace: "ours", Name: "arena"}, Host: "arena.ours.example.com", Path: "/ws"}
		if c.secret != "" {
			s.Options = map[string]string{"tls-secret": c.secret}
		}
		if _, err := pool.OptionsOf(s, discovery.Pod{}); c.allowed {
			assert.NoError(t, err, c)
		} else {
			assert.ErrorContains(t, err, "would turn off HTTP/2", c)
		}
	}
}

func TestWhoMayOfferHTTP2OnAPortSharedByName(t *testing.T) {
	const byHost, pools = "{name}.example.com", "relay/play"
	for _, c := range []struct {
		template              string
		secrets               Secrets
		namespaces            map[string]int
		poolALPN, asked, want route.ALPN
	}{
		{byHost, pools, nil, "", "h2", "http/1.1"},
		{byHost, pools, nil, "http/1.1", "h2,mqtt,http/1.1,h2", "mqtt,http/1.1"},
		{byHost, pools, nil, "h2", "h2", "h2"},
		{byHost, pools, map[string]int{"ours": 0}, "", "h2", "h2"},
		{byHost, "own", nil, "", "h2", "h2"},
		{"{namespace}.example.com/{name}", "own", nil, "", "h2", "http/1.1"},
	} {
		pool := &Pool{NameTemplate: c.template, Namespaces: c.namespaces}
		pool.Defaults.Route.ALPN = c.poolALPN
		r := route.Route{Kind: route.ByName, Policy: route.Policy{ALPN: c.asked}}
		RestrictALPN(&r, Binding{Owner: Owner{Key: discovery.Key{Namespace: "ours"}}, Policy: Policy{Secrets: c.secrets}}, pool)
		assert.Equal(t, c.want, r.Policy.ALPN, c)
	}
}
