package blackbox

import (
	"crypto/ecdsa"
	"crypto/tls"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/test/rig"
	"gameserver.relay/relay/test/testca"
)

const fileHost = "files.example.com"

// certFolder has a config file, with cert.pem and key.pem beside it.
type certFolder struct {
	*testca.CA
	t     *testing.T
	dir   string
	first testca.Certificate
}

func newCertFolder(t *testing.T) *certFolder {
	f := &certFolder{CA: testca.New(), t: t, dir: t.TempDir()}
	f.first = f.Issue(fileHost)
	f.put(".", f.first)
	return f
}

func (f *certFolder) path(name string) string { return filepath.Join(f.dir, name) }

func (f *certFolder) put(folder string, c testca.Certificate) {
	require.NoError(f.t, os.MkdirAll(f.path(folder), 0o700))
	rig.WriteFile(f.t, f.path(folder+"/cert.pem"), string(c.CertPEM))
	rig.WriteFile(f.t, f.path(folder+"/key.pem"), string(c.KeyPEM))
}

// link makes or switches a symlink in one step.
func (f *certFolder) link(name, target string) {
	require.NoError(f.t, os.Symlink(target, f.path("new-link")))
	require.NoError(f.t, os.Rename(f.path("new-link"), f.path(name)))
}

func (f *certFolder) serve(routes []string, args ...string) rig.Configured {
	path := f.path("relay.yaml")
	rig.WriteFile(f.t, path, rig.RoutesFile(routes...))
	return rig.Configured{Relay: rig.Serve(f.t, append(args, "--config", path)...), Path: path}
}

// serves reports whether a new client of public is shown that certificate.
func (f *certFolder) serves(c testca.Certificate) bool {
	player := rig.Dial(f.t, public).TLS(f.Client(c.Leaf.DNSNames[0]))
	defer player.Close()
	return player.ConnectionState().PeerCertificates[0].Equal(c.Leaf)
}

// withFiles is a route from public to backend, with the pair in a folder.
func withFiles(folder, more string) string {
	return fmt.Sprintf("{protocol: tcp, listen: 20000, to: '%s', tls-cert: %s/cert.pem, tls-key: %[2]s/key.pem, %s}", backend, folder, more)
}

func TestRenewalOfFilesDropsNoConnection(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	f, server := newCertFolder(t), rig.ListenTCP(t, backend)
	relay := f.serve([]string{withFiles(".", "")})
	player := rig.Dial(t, public).TLS(f.Client(fileHost))
	game := server.Next()
	for i, renew := range []func(testca.Certificate){
		func(c testca.Certificate) { require.NoError(t, c.Write(f.path("cert.pem"), f.path("key.pem"))) },
		func(c testca.Certificate) { // as certbot does
			f.put("..1", c)
			f.link("..data", "..1")
			f.link("key.pem", "..data/key.pem")
			f.link("cert.pem", "..data/cert.pem")
		},
		func(c testca.Certificate) { // as the kubelet does
			f.put("..2", c)
			f.link("..data", "..2")
			require.NoError(t, os.RemoveAll(f.path("..1")))
		},
	} {
		next := f.Issue(fileHost)
		renew(next)
		rig.Eventually(t, fmt.Sprint("renewal ", i), func() bool {
			player.Exchange(game, "still here")
			return f.serves(next)
		})
	}

	// A client that has connected but has sent no hello yet is served too.
	early, moved := rig.Dial(t, public), f.Issue(fileHost)
	assert.False(t, f.serves(moved))
	f.put("moved", moved)
	relay.SetRoutes(withFiles("moved", ""))
	early.TLS(f.Client(fileHost))
	rig.Eventually(t, "the new files", func() bool { return f.serves(moved) })
	player.Exchange(game, "still here")
	relay.WaitLog("certificates: file:")
	assert.NotContains(t, relay.Log(), "level=ERROR")
}

func TestBadFilesLeaveTheLastGoodCertificate(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	f := newCertFolder(t)
	rig.ListenTCP(t, backend)
	route := withFiles(".", "names: ["+fileHost+"]")
	relay := f.serve([]string{route})
	require.NoError(t, syscall.Mkfifo(f.path("fifo"), 0o600))
	for _, c := range []struct {
		fault func()
		want  string
	}{
		{func() { rig.WriteFile(t, f.path("key.pem"), string(f.Issue().KeyPEM)) }, "key.pem does not match"},
		{func() { f.put(".", f.IssueFor(testca.Request{NotAfter: time.Now().Add(-time.Hour)})) }, "cert.pem: the certificate expired"},
		{func() { f.link("key.pem", "fifo") }, "key.pem is not a regular file"},
		{func() { f.link("cert.pem", "/dev/zero") }, "cert.pem is not a regular file"},
	} {
		c.fault()
		relay.SetRoutes(route)
		relay.SetRoutes(route, "udp/20001="+backend)
		relay.WaitLog(c.want)
		assert.True(t, f.serves(f.first), c.want)
		assert.Equal(t, 1, strings.Count(relay.Log(), c.want))
	}

	other := f.Issue("other.example.com")
	f.put(".", other)
	relay.WaitLog(`relay.yaml:2: none of the route's certificates is valid for \"` + fileHost)
	_, err := rig.Dial(t, public).TryTLS(f.Client(fileHost))
	assert.ErrorContains(t, err, "valid for other.example.com")
}

func TestReloadWaitsForANewCertificate(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	f := newCertFolder(t)
	rig.ListenTCP(t, backend)
	relay := f.serve([]string{withFiles(".", "")})
	rig.WriteFile(t, relay.Path, rig.RoutesFile(withFiles("later", "")))
	relay.WaitLog("relay.yaml:2: " + f.path("later/cert.pem") + ": no such file")
	assert.True(t, f.serves(f.first))
	later := f.Issue(fileHost)
	f.put("later", later)
	relay.WaitLog("config reloaded")
	rig.Eventually(t, "the new certificate", func() bool { return f.serves(later) })
}

func TestServerNameChoosesAmongFilesAndUDPIsUntouched(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	f, udpServer := newCertFolder(t), rig.ListenUDP(t, backend)
	rig.ListenTCP(t, backend)
	second := f.Issue("second.example.com")
	rig.WriteFile(t, f.path("both.pem"), strings.ReplaceAll(string(second.KeyPEM)+string(second.CertPEM), "\n", "\r\n"))
	f.serve([]string{"{protocol: tcpudp, listen: 20000, to: '" + backend + "', tls-cert: [cert.pem, both.pem], tls-key: [key.pem, both.pem]}"})
	assert.True(t, f.serves(f.first))
	assert.True(t, f.serves(second))
	withoutName := rig.Dial(t, public).TLS(&tls.Config{InsecureSkipVerify: true})
	assert.True(t, withoutName.ConnectionState().PeerCertificates[0].Equal(f.first.Leaf))
	rig.Player(t).RoundTrip(endpoint, udpServer, "plain")
}

func TestTakeOverInheritsACertificateWhoseFilesAreBad(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	f, dir := newCertFolder(t), t.TempDir()
	rig.ListenTCP(t, backend)
	old := f.serve([]string{withFiles(".", "")}, "--state-dir", dir)
	rig.WriteFile(t, f.path("key.pem"), "")
	relay := takeOver(t, old.Relay, dir, "--config", old.Path)
	relay.WaitLog("key.pem is empty")
	assert.True(t, f.serves(f.first))
	next := f.Issue(fileHost)
	f.put(".", next)
	rig.Eventually(t, "the renewal", func() bool { return f.serves(next) })
}

func TestKeyFromAFileIsShownAndSavedNowhere(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	f, dir, server := newCertFolder(t), t.TempDir(), rig.ListenTCP(t, backend)
	route, keyLines := withFiles(".", ""), strings.Split(string(f.first.KeyPEM), "\n")
	relay := f.serve([]string{route}, "--state-dir", dir, "--log-level", "debug")
	rig.Dial(t, public).TLS(f.Client(fileHost)).Exchange(server.Next(), "hello")
	for _, damaged := range []string{strings.ReplaceAll(string(f.first.KeyPEM), "PRIVATE KEY", "CERTIFICATE"), keyLines[2], string(f.first.KeyPEM[:150])} {
		rig.WriteFile(t, f.path("cert.pem"), damaged)
		relay.SetRoutes(route)
	}
	rig.WriteFile(t, relay.Path, rig.RoutesFile(fmt.Sprintf("{protocol: tcp, listen: 20000, to: 'h:1', tls-cert: cert.pem, tls-key: %q}", f.first.KeyPEM)))
	relay.WaitLog("and not its contents")

	places := map[string]string{}
	for _, path := range []string{"/config", "/routes", "/status", "/sessions", "/metrics", "/debug/pprof/cmdline", "/debug/pprof/heap?debug=1"} {
		_, places[path] = relay.Get(path)
	}
	places["relay status"] = rig.Must(act(t, "status", relay.Relay))(t)
	relay.Stop()
	places["the log"] = relay.Log()
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			places[path] = rig.ReadFile(t, path)
		}
		return err
	}))
	require.Contains(t, places, stateFile(dir))

	scalar := rig.Must(f.first.Key.(*ecdsa.PrivateKey).Bytes())(t)
	forms := []string{string(scalar), hex.EncodeToString(scalar), strings.Trim(fmt.Sprintf("%d", scalar), "[]"), keyLines[2][:16]}
	for shift := range 3 { // of the PEM within a longer text that is in base64, as JSON has bytes
		forms = append(forms, base64.StdEncoding.EncodeToString([]byte(keyLines[2][shift:shift+15])))
	}
	for place, text := range places {
		for _, form := range forms {
			assert.NotContains(t, text, form, "%s has the key", place)
		}
	}
}

func TestValidateAndStartUpCheckCertificates(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	f := newCertFolder(t)
	t.Chdir(f.dir)
	f.put("expired", f.IssueFor(testca.Request{NotAfter: time.Now().Add(-time.Hour)}))
	require.NoError(t, syscall.Mkfifo("fifo", 0o600))
	with := func(keys string) string { return "{protocol: tcp, listen: 20000, to: 'h:1', " + keys + "}" }
	for want, routes := range map[string][]string{
		"f:2: tls-key needs tls-cert":                               {with("tls-key: key.pem")},
		"f:2: tls-alpn needs tls-cert":                              {with("tls-alpn: h2")},
		"f:2: tls-cert: want the path of a file":                    {with("tls-cert: []")},
		"they list 2 and 1 files":                                   {with("tls-cert: [a, b], tls-key: a")},
		"f:2: tls-cert is for a route with TCP":                     {"{protocol: udp, listen: 1, to: 'h:1', tls-cert: a}"},
		"f:2: tcp-path: kernel is for a plain route":                {withFiles(".", "tcp-path: kernel")},
		`f:3: "a.test" has no tls-cert, but "a.test/x" at f:2 ends`: {withFiles(".", "names: [a.test/x]"), with("names: [a.test]")},
		"f:2: " + f.path("cert.pem") + " has no private key":        {with("tls-cert: cert.pem")},
		"f:2: the certificate and the key are swapped":              {with("tls-cert: key.pem, tls-key: cert.pem")},
		"expired/cert.pem: the certificate expired":                 {withFiles("expired", "")},
		"fifo is not a regular file":                                {with("tls-cert: fifo")},
	} {
		rig.WriteFile(t, "f", rig.RoutesFile(routes...))
		got, status := outcome(t, "", "config", "validate", "f", "--", "--offload", "auto")
		assert.Equal(t, 1, status, want)
		assert.Contains(t, got, want)
		if !strings.Contains(want, "tcp-path") { // only that one needs --offload
			started, _ := outcome(t, "", "serve", "--config", "f")
			assert.True(t, strings.HasSuffix(started, got), "start-up says %q, and validate %q", started, got)
		}
	}

	got, _ := outcome(t, rig.RoutesFile(with("tls-cert: elsewhere.pem")), "config", "validate", "--skip-certificates", "-")
	assert.Contains(t, got, "good for relay serve")
	got, _ = outcome(t, rig.RoutesFile(
		withFiles(".", "name: a, names: [files.example.com, '*.example.com'], tls-alpn: h2"),
		withFiles(".", "name: b, names: [/game, b.example.com/1, b.example.com/2, '*.example.net']"),
		byName(7001, "'*'"),
	), "config", "validate", "-")
	assert.Equal(t, `warning: stdin:2: h2 is not offered, since the route at stdin:3 ends TLS for a path on the same port
warning: stdin:4: no TLS is passed through to this default, since the route at stdin:3 ends it for a path on any host
warning: stdin:3: none of the route's certificates is valid for "b.example.com"
warning: stdin:3: none of the route's certificates is valid for "*.example.net"
stdin: good for relay serve: 3 routes, 1 certificate
`, got)
}
