package blackbox

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/test/rig"
	"gameserver.relay/relay/test/testca"
)

// savedCertificate is a certificate in the two files that cert-manager would write.
type savedCertificate struct {
	testca.Certificate
	certFile, keyFile string
}

func saveCertificate(t *testing.T, c testca.Certificate) savedCertificate {
	dir := t.TempDir()
	saved := savedCertificate{c, filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")}
	require.NoError(t, c.Write(saved.certFile, saved.keyFile))
	return saved
}

// options are those of a route that ends TLS with the certificate.
func (c savedCertificate) options() string {
	return fmt.Sprintf("tls-cert: %q, tls-key: %q", c.certFile, c.keyFile)
}

// route leads from one port of loopback to another.
func (c savedCertificate) route(from, to int, more string) string {
	return fmt.Sprintf("{protocol: tcp, listen: %d, to: '%s', %s, %s}", from, loopback(to), c.options(), more)
}

// serveHTTP serves on a port of loopback until the test ends.
func serveHTTP(t *testing.T, port int, handler http.Handler) {
	listener := rig.ListenTCP(t, loopback(port).String())
	go func() { _ = http.Serve(listener, handler) }()
}

// serveOwnPort answers each request with the server's port and the request's path, and then with its body.
func serveOwnPort(t *testing.T, ports ...int) {
	for _, port := range ports {
		serveHTTP(t, port, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			_, _ = fmt.Fprintf(w, "server %d has %s\n%s", port, r.URL.Path, body)
		}))
	}
}

// runClient gives a program its input, and returns all that it prints.
func runClient(t *testing.T, input, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, rig.Need(t, program), args...)
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.CombinedOutput()
	require.NoError(t, ctx.Err(), "%s didn't finish: %s", program, out)
	return string(out), err
}

// opensslClient is `openssl s_client`, which trusts only one CA and checks the host's name.
type opensslClient struct {
	t      *testing.T
	caFile string
}

func newOpenSSLClient(t *testing.T, ca *testca.CA) opensslClient {
	return opensslClient{t, rig.TempFile(t, string(ca.CertPEM))}
}

// try sends a request, and reads until the server closes.
func (c opensslClient) try(port int, host string, args ...string) (string, error) {
	return runClient(c.t, "GET / HTTP/1.0\r\n\r\n", "openssl", append([]string{
		"s_client", "-connect", loopback(port).String(), "-servername", host, "-ign_eof",
		"-CAfile", c.caFile, "-no-CApath", "-verify_hostname", host, "-verify_return_error",
	}, args...)...)
}

// get requires success, which for OpenSSL 3 includes a close_notify at the end.
func (c opensslClient) get(port int, host string, args ...string) string {
	c.t.Helper()
	out, err := c.try(port, host, args...)
	require.NoError(c.t, err, out)
	assert.Contains(c.t, out, "Verify return code: 0 (ok)")
	return out
}

func TestOpenSSLAgreesOnVersionNameAndProtocol(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	ca := testca.New()
	serveOwnPort(t, 7000, 7001)
	relay := rig.ServeFile(t, rig.RoutesFile(
		saveCertificate(t, ca.Issue("a.example.com")).route(20000, 7000, "names: [a.example.com], tls-alpn: [game/2, game/1]"),
		saveCertificate(t, ca.Issue("*.b.example.com")).route(20000, 7001, "names: ['*.b.example.com']")))
	openssl := newOpenSSLClient(t, ca)

	for flag, version := range map[string]string{"-tls1_2": "TLSv1.2", "-tls1_3": "TLSv1.3"} {
		out := openssl.get(20000, "a.example.com", flag, "-alpn", "game/0,game/1")
		assert.Contains(t, out, "New, "+version+", Cipher is")
		assert.Contains(t, out, "ALPN protocol: game/1")
		assert.Contains(t, out, "server 7000 has /")

		out = openssl.get(20000, "x.b.example.com", flag, "-alpn", "game/1")
		assert.Contains(t, out, "No ALPN negotiated")
		assert.Contains(t, out, "server 7001 has /")

		out, err := openssl.try(20000, "a.example.com", flag, "-alpn", "game/0")
		assert.Error(t, err)
		assert.Contains(t, out, "alert no application protocol")
	}

	// At its usual security level, OpenSSL would itself refuse to offer TLS 1.1.
	out, err := openssl.try(20000, "a.example.com", "-tls1_1", "-cipher", "DEFAULT:@SECLEVEL=0")
	assert.Error(t, err)
	assert.Contains(t, out, "alert protocol version")
	relay.WaitMetric(3, "relay_drops_total", "tls_handshake_failed")
}

func TestOpenSSLResumesOnAnotherEdge(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	const host, first, second, stranger = "a.example.com", 20000, 20001, 20002
	ca := testca.New()
	shared := saveCertificate(t, ca.Issue(host))
	serveOwnPort(t, 7000)
	for port, c := range map[int]savedCertificate{first: shared, second: shared, stranger: saveCertificate(t, ca.Issue(host))} {
		rig.ServeFile(t, rig.RoutesFile(c.route(port, 7000, "")))
	}
	openssl, session := newOpenSSLClient(t, ca), filepath.Join(t.TempDir(), "session")

	for flag, want := range map[string]map[int]string{
		"-tls1_3": {first: "Reused, TLSv1.3", second: "Reused, TLSv1.3", stranger: "New, TLSv1.3"},
		"-tls1_2": {first: "Reused, TLSv1.2", second: "New, TLSv1.2"},
	} {
		openssl.get(first, host, flag, "-sess_out", session)
		for port, handshake := range want {
			out := openssl.get(port, host, flag, "-sess_in", session)
			assert.Contains(t, out, handshake, "on port %d", port)
			assert.Contains(t, out, "server 7000 has /")
		}
	}
}

func TestCurlReachesServersByHostAndByPath(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	ca := testca.New()
	c, caFile := saveCertificate(t, ca.Issue("a.example.com", "play.example.com")), rig.TempFile(t, string(ca.CertPEM))
	serveOwnPort(t, 7000, 7001, 7002)
	rig.ServeFile(t, rig.RoutesFile(
		c.route(20000, 7000, "names: [a.example.com, uncertified.example.com]"),
		c.route(20000, 7001, "names: [play.example.com/game1]"),
		c.route(20000, 7002, "names: [play.example.com/game2]")))
	curl := func(body, url string, args ...string) (string, error) {
		return runClient(t, body, "curl", append([]string{
			"--disable", "--silent", "--show-error", "--noproxy", "*", "--connect-to", "::" + public, "--cacert", caFile, "--data-binary", "@-", url,
		}, args...)...)
	}

	body := randomBytes(300_000) // many records in each direction
	for _, version := range [][]string{{"--tls-max", "1.2"}, {"--tlsv1.3"}} {
		for url, want := range map[string]string{
			"https://a.example.com/game2":       "server 7000 has /game2",
			"https://play.example.com/game1/up": "server 7001 has /game1/up",
			"https://play.example.com/game2?x":  "server 7002 has /game2",
		} {
			out, err := curl(body, url, version...)
			require.NoError(t, err, "%s: %.200s", url, out)
			line, echo, _ := strings.Cut(out, "\n")
			assert.Equal(t, want, line)
			assert.Equal(t, sha256.Sum256([]byte(body)), sha256.Sum256([]byte(echo)), "the body came back changed from %s", url)
		}
	}

	const peerFailedVerification = "exit status 60"
	_, err := curl("", "https://uncertified.example.com/")
	assert.EqualError(t, err, peerFailedVerification)
	out, err := curl("", "https://play.example.com/game3")
	assert.Error(t, err)
	assert.NotContains(t, out, "has /game3")
}
