package publish

import (
	"crypto/x509"
	"testing"

	"github.com/stretchr/testify/assert"

	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/test/testca"
)

func TestURL(t *testing.T) {
	ca := testca.New()
	ended := func(host string, alpn ...string) *TLS {
		return &TLS{Leaves: []*x509.Certificate{ca.Issue(host).Leaf}, ALPN: alpn}
	}
	v4, v6 := []string{"192.0.2.1"}, []string{"2001:db8::1"}
	for _, c := range []struct {
		want string
		port PublicPort
	}{
		{"", PublicPort{Addresses: v4, Port: 443}},
		{"ws://192.0.2.1/a", PublicPort{Addresses: v4, Port: 80, Path: "/a"}},
		{"ws://[2001:db8::1]:443/a", PublicPort{Addresses: v6, Port: 443, Path: "/a"}},
		{"wss://[2001:db8::1]", PublicPort{Addresses: v6, Port: 443, TLS: ended("2001:db8::1")}},
		{"wss://a.test:8443", PublicPort{Addresses: v4, Port: 8443, TLS: ended("a.test", "h2", "http/1.1")}},
		{"wss://a.test/a", PublicPort{Addresses: v4, Port: 443, Path: "/a", TLS: ended("a.test", "h2")}},
		{"https://a.test", PublicPort{Addresses: v4, Port: 443, TLS: ended("a.test", "h2")}},
		{"", PublicPort{Addresses: v4, Port: 443, TLS: ended("a.test", "mqtt")}},
		{"wss://b.a.test", PublicPort{Addresses: []string{"192.0.2.1", "b.a.test"}, Port: 443, TLS: ended("*.a.test")}},
		{"wss://192.0.2.1", PublicPort{Addresses: v4, Port: 443, TLS: ended("*.a.test")}},
		{"wss://own.test", PublicPort{Addresses: []string{"own.test"}, OwnHost: true, Port: 443, TLS: ended("a.test")}},
	} {
		assert.Equal(t, c.want, c.port.url(&discovery.Server{}, c.port.Addresses[0]))
	}
}
