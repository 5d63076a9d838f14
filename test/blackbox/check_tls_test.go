package blackbox

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/tool/check"
	"gameserver.relay/relay/test/rig"
	"gameserver.relay/relay/test/testca"
)

// certificateKeys returns the keys of a static route that has the certificate, in one file with any intermediates.
func certificateKeys(t *testing.T, c testca.Certificate, intermediates ...*testca.CA) string {
	text := string(c.CertPEM)
	for _, ca := range intermediates {
		text += string(ca.CertPEM)
	}
	return fmt.Sprintf("tls-cert: %s, tls-key: %s", rig.TempFile(t, text), rig.TempFile(t, string(c.KeyPEM)))
}

func TestCheckOfRoutesThatEndTLS(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	web := &http.Server{Protocols: new(http.Protocols), Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor == 2 && r.Host == "strict-other.example.com" {
			w.WriteHeader(http.StatusMisdirectedRequest)
		}
	})}
	web.Protocols.SetHTTP1(true)
	web.Protocols.SetUnencryptedHTTP2(true)
	listener := rig.ListenTCP(t, "127.0.0.1:7000")
	go func() { _ = web.Serve(listener) }()

	ca := testca.New()
	middle := ca.Intermediate()
	caFile, bundle := rig.TempFile(t, string(ca.CertPEM)), rig.TempFile(t, string(ca.CertPEM)+string(middle.CertPEM))
	wildcard := certificateKeys(t, middle.Issue("*.example.com"), middle)
	ending := func(name string, port int, keys string) string {
		return fmt.Sprintf("{name: %s, protocol: tcp, listen: %d, to: '127.0.0.1:7000', %s}", name, port, keys)
	}
	relay := rig.ServeFile(t, rig.RoutesFile(
		ending("own", 20000, wildcard),
		ending("wildcard", 20001, "names: ['*.example.com'], "+wildcard),
		ending("path", 20001, "names: [play.example.com/game3], "+wildcard),
		ending("default", 20001, "names: ['*'], "+wildcard),
		ending("wrong", 20001, "names: [a.example.com, b.example.org], "+wildcard),
		ending("no-h2", 20001, "names: [c.example.com], tls-alpn: h2, "+wildcard),
		ending("grpc", 20002, "tls-alpn: h2, "+wildcard),
		ending("coalescing", 20003, "names: [a.example.com], tls-alpn: h2, "+wildcard),
		ending("strict", 20003, "names: [strict.example.com], tls-alpn: h2, "+certificateKeys(t, ca.Issue("strict.example.com", "strict-other.example.com"))),
		ending("alone", 20004, certificateKeys(t, middle.Issue("a.example.com"))),
		ending("old", 20005, certificateKeys(t, ca.IssueFor(testca.Request{Hosts: []string{"a.example.com"}, NotAfter: time.Now().Add(time.Hour)}))),
		ending("denied", 20006, "deny: 127.0.0.1, "+wildcard),
		"{name: down, protocol: tcp, listen: 20007, to: '127.0.0.1:7009', "+wildcard+"}",
	))
	for _, c := range []struct {
		args   []string
		status int
		words  string
	}{
		{[]string{"own"}, 0, `answered in \S+, over TLS 1.3.*doesn't trust its certificate`},
		{[]string{"own", "--ca-file", rig.TempFile(t, string(testca.New().CertPEM))}, 1, "isn't trusted"},
		{[]string{"wildcard", "--ca-file", caFile}, 0, "as relay-check.example.com, answered"},
		{[]string{"path", "--ca-file", caFile}, 0, "as play.example.com/game3, answered"},
		{[]string{"default", "--ca-file", caFile}, 0, "answered"},
		{[]string{"wrong"}, 1, `is for \*.example.com, and not for b.example.org`},
		{[]string{"no-h2"}, 0, "offers no HTTP/2"},
		{[]string{"grpc"}, 0, `answered in \S+, over TLS 1.3 with h2`},
		{[]string{"coalescing"}, 2, "answers 200 over HTTP/2 for relay-check.example.com.*take h2 out of its tls-alpn"},
		{[]string{"strict"}, 0, "with h2"},
		{[]string{"alone", "--ca-file", bundle}, 1, "lacks its intermediate"},
		{[]string{"old"}, 0, "should have been renewed"},
		{[]string{"denied"}, 2, "1 as denied"},
		{[]string{"down"}, 1, "1 as connect_refused"},
	} {
		out, status := checkRoute(t, append(c.args, "--admin", relay.Admin(), "-o", "json")...)
		var report check.Report
		require.NoError(t, json.Unmarshal([]byte(out), &report), "%s: %s", c.args, out)
		assert.Equal(t, c.status, status, out)
		assert.Regexp(t, c.words, wordsOf(report))
	}
}

func wordsOf(r check.Report) (text string) {
	for _, f := range r.Stages {
		text += fmt.Sprint(f.Detail, f.Notes, f.Fix, f.Warnings)
	}
	return text
}

func TestStatusAndMetricsShowTLS(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	ca, server := testca.New(), rig.ListenTCP(t, "127.0.0.1:7000")
	certificate := ca.Issue("play.example.com")
	relay := rig.ServeFile(t, rig.RoutesFile("tcp/20001=127.0.0.1:7000"))
	_, page := relay.Get("/metrics")
	assert.NotContains(t, page, "relay_tls_")

	file := rig.TempFile(t, string(certificate.CertPEM)+string(certificate.KeyPEM))
	relay.SetRoutes(fmt.Sprintf("{name: arena, protocol: tcp, listen: 20000, to: '127.0.0.1:7000', tls-cert: %s, tls-key: %[1]s}", file))
	config := ca.Client("play.example.com")
	config.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	for range 2 {
		player := rig.Must(tls.Dial("tcp", "127.0.0.1:20000", config))(t)
		defer player.Close()
		server.Next().Send("x")
		rig.Must(player.Read(make([]byte, 1)))(t) // and the session ticket before it
	}
	rig.Dial(t, "127.0.0.1:20000")
	relay.WaitMetric(1, "relay_tls_handshakes_in_progress")
	relay.WaitMetric(2, "relay_tls_connections")
	relay.WaitMetric(1, "relay_tls_handshakes_total", "full")
	relay.WaitMetric(1, "relay_tls_handshakes_total", "resumed")

	report := statusReport(t, relay.Relay, "arena")
	require.Len(t, report.Certificates, 1)
	require.Len(t, report.Sessions, 2)
	shown := report.Certificates[0]
	assert.Equal(t, []string{api.TLS, api.TLS}, []string{report.Routes[0].Path, report.Sessions[0].Path})
	assert.Equal(t, []string{"play.example.com"}, shown.Hosts)
	assert.Empty(t, report.Warnings)
	assert.EqualValues(t, certificate.Leaf.NotAfter.Unix(), relay.Metric("relay_tls_certificate_not_after_timestamp_seconds", shown.ID))
	_, page = relay.Get("/metrics")
	assert.NotContains(t, page, "file:")
	assert.NotContains(t, page, "example.com")

	rig.WriteFile(t, file, string(ca.Issue("play.example.com").CertPEM)+string(certificate.KeyPEM))
	relay.WaitMetric(1, "relay_tls_certificate_reload_failures_total")
	assert.Regexp(t, "has a new version that was refused", statusReport(t, relay.Relay).Warnings)
}
