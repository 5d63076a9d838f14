package check

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/test/rig"
	"gameserver.relay/relay/test/testca"
)

func TestJudgingAChain(t *testing.T) {
	const host = "a.example.com"
	type chain = []*x509.Certificate
	root, now := testca.New(), time.Now()
	middle := root.Intermediate()
	leaf, own := middle.Issue("*.example.com").Leaf, Authorities{root.Leaf}
	public := *leaf
	public.Extensions = append([]pkix.Extension{{Id: oidSCTs}}, leaf.Extensions...)
	dated := func(from, to time.Duration) chain {
		return chain{middle.IssueFor(testca.Request{Hosts: []string{host}, NotBefore: now.Add(from), NotAfter: now.Add(to)}).Leaf, middle.Leaf}
	}
	for name, c := range map[string]struct {
		chain   chain
		host    string
		trusted Authorities
		result  Result
		words   string // of the detail or a warning; empty if there is neither
	}{
		"good":                   {chain{leaf, middle.Leaf}, host, own, "", ""},
		"no host is known":       {chain{leaf, middle.Leaf}, "", own, "", ""},
		"only an intermediate":   {chain{leaf}, host, Authorities{middle.Leaf}, "", ""},
		"too deep":               {chain{leaf, middle.Leaf}, "b." + host, own, Failed, "is for *.example.com, and not for b.a.example.com"},
		"dialled by address":     {chain{leaf, middle.Leaf}, "192.0.2.1", own, "", "dials 192.0.2.1 will refuse it"},
		"expired":                {dated(-2*time.Hour, -time.Hour), host, nil, Failed, "expired at"},
		"early":                  {dated(time.Hour, 2*time.Hour), host, nil, Failed, "isn't valid until"},
		"private":                {chain{leaf, middle.Leaf}, host, nil, "", "is a private CA; to check that, pass --ca-file"},
		"private and alone":      {chain{leaf}, host, nil, "", "or it lacks its intermediate"},
		"public and alone":       {chain{&public}, host, nil, Failed, "lacks its intermediate, "},
		"alone, with the bundle": {chain{leaf}, host, Authorities{middle.Leaf, root.Leaf}, Failed, "lacks its intermediate, "},
		"alone, with the root":   {chain{leaf}, host, own, Failed, "or it lacks its intermediate"},
		"another CA":             {chain{leaf, middle.Leaf}, host, Authorities{testca.New().Leaf}, Failed, "isn't in --ca-file"},
	} {
		f := judgeChain(c.chain, c.host, c.trusted, now)
		assert.Equal(t, c.result, f.Result, name)
		if c.words == "" {
			assert.Empty(t, f.Warnings, name)
		} else {
			assert.Contains(t, fmt.Sprint(f.Detail, f.Warnings), c.words, name)
		}
	}
	outlasting := dated(-time.Hour, 100*time.Hour)
	assert.Contains(t, judgeChain(outlasting, host, own, now.Add(50*time.Hour)).Detail, "its chain of certificates isn't valid")
}

func TestReadingAuthorities(t *testing.T) {
	ca := testca.New()
	assert.Len(t, rig.Must(ReadAuthorities(rig.TempFile(t, string(ca.KeyPEM)+string(ca.CertPEM)+string(ca.Intermediate().CertPEM))))(t), 2)
	for text, want := range map[string]string{"": "has no certificate", "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n": "certificate 1 of"} {
		_, err := ReadAuthorities(rig.TempFile(t, text))
		assert.ErrorContains(t, err, want)
	}
}

func TestEndpointHasAHandshakeIfAnyEdgeEndsTLSThere(t *testing.T) {
	old := edge{routes: []api.Route{{Protocol: "tcp", Port: 443, Path: api.Splice}}}
	current := edge{routes: []api.Route{{Protocol: "tcp", Port: 443, Path: api.TLS, Options: "tls-alpn=h2"}}}
	e := discovery.Endpoint{Protocol: "TCP", Address: "a.example.com", Port: 443}
	assert.Equal(t, &handshake{"a.example.com", []string{"h2"}}, handshakeAt(e, []edge{old, current}))
	e.Address, e.URL = "192.0.2.1", "wss://b.example.com/game3"
	assert.Equal(t, &handshake{"b.example.com", []string{"h2"}}, handshakeAt(e, []edge{current}))
	assert.Equal(t, &handshake{host: "b.example.com"}, handshakeAt(e, nil), "no edge can be read")
	assert.Nil(t, handshakeAt(e, []edge{old}))
}
