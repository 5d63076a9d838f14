package blackbox

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/pires/go-proxyproto"
	"github.com/pires/go-proxyproto/tlvparse"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/test/netns"
	"gameserver.relay/relay/test/rig"
	"gameserver.relay/relay/test/testca"
)

const playHost = "play.example.com"

// endingTLS is a CA, and a certificate of its own that is in a file.
type endingTLS struct {
	*testca.CA
	t   *testing.T
	key string // of a route: its tls-cert
}

func newEndingTLS(t *testing.T) *endingTLS {
	e := &endingTLS{CA: testca.New(), t: t}
	e.key = "tls-cert: " + e.file(playHost, "*.games.example.com")
	return e
}

// file issues a certificate, and returns the file that has it and its key.
func (e *endingTLS) file(hosts ...string) string {
	c, path := e.Issue(hosts...), filepath.Join(e.t.TempDir(), "both.pem")
	rig.WriteFile(e.t, path, string(c.CertPEM)+string(c.KeyPEM))
	return path
}

// route leads from public to a port of loopback.
func (e *endingTLS) route(port int, more string) string {
	return fmt.Sprintf("{protocol: tcp, listen: 20000, to: '%s', %s, %s}", loopback(port), e.key, more)
}

func (e *endingTLS) serve(more string, args ...string) rig.Configured {
	return rig.ServeFile(e.t, rig.RoutesFile(e.route(7000, more)), args...)
}

func (e *endingTLS) dial() *rig.TLS { return rig.Dial(e.t, public).TLS(e.Client(playHost)) }

func inEachTLSVersion(t *testing.T, test func(t *testing.T, e *endingTLS, client *tls.Config)) {
	t.Parallel()
	for name, version := range map[string]uint16{"1.2": tls.VersionTLS12, "1.3": tls.VersionTLS13} {
		t.Run(name, func(t *testing.T) {
			if rig.Isolate(t) {
				e := newEndingTLS(t)
				client := e.Client(playHost)
				client.MinVersion, client.MaxVersion = version, version
				test(t, e, client)
			}
		})
	}
}

func TestHalfClosePassesThroughTLS(t *testing.T) {
	inEachTLSVersion(t, func(t *testing.T, e *endingTLS, client *tls.Config) {
		servers, relay := rig.ListenTCP(t, backend), e.serve("")
		for _, closeWrite := range []func(*rig.TLS) error{(*rig.TLS).CloseWrite, func(c *rig.TLS) error { return c.Raw.CloseWrite() }} {
			player, server := rig.Dial(t, public).TLS(client), servers.Next()
			player.Send("a question")
			require.NoError(t, closeWrite(player))
			expectRest(t, server, "a question", nil)
			answer := fill(t, server)
			require.NoError(t, server.Close())
			got, err := player.Rest()
			require.NoError(t, err)
			require.True(t, got == answer, "the player got %d of %d bytes", len(got), len(answer)) //nolint:testifylint // megabytes
		}

		player, server := rig.Dial(t, public).TLS(client), servers.Next()
		server.Send("the server speaks first, and last")
		require.NoError(t, server.CloseWrite())
		assert.Equal(t, "the server speaks first, and last", rig.Must(player.Rest())(t))
		player.Send("and still listens")
		require.NoError(t, player.Close())
		expectRest(t, server, "and still listens", nil)
		relay.WaitMetric(0, "relay_sessions")
	})
}

// choppyConn writes in pieces of random sizes, so that records arrive cut anywhere.
type choppyConn struct {
	net.Conn
	random *rand.Rand
}

func (c choppyConn) Write(b []byte) (int, error) {
	for rest := b; len(rest) > 0; {
		n, err := c.Conn.Write(rest[:1+c.random.IntN(len(rest))])
		if rest = rest[n:]; err != nil {
			return len(b) - len(rest), err
		}
	}
	return len(b), nil
}

func TestTLSKeepsEveryByteUnderBackPressure(t *testing.T) {
	inEachTLSVersion(t, func(t *testing.T, e *endingTLS, client *tls.Config) {
		for _, limit := range []string{"ipv4/tcp_rmem", "ipv4/tcp_wmem"} {
			require.NoError(t, netns.Sysctl(limit, "4096 65536 65536"))
		}
		const players, size = 4, 3 << 20
		servers, relay := rig.ListenTCP(t, backend), e.serve("")
		var group errgroup.Group
		for seed := range uint64(players) {
			raw, sent := rig.Dial(t, public), []byte(randomBytes(size+int(seed)))
			player := tls.Client(choppyConn{raw, rand.New(rand.NewPCG(seed, 0))}, client)
			require.NoError(t, player.Handshake())
			server := servers.Next()
			require.NoError(t, player.SetDeadline(rig.Deadline()))
			group.Go(func() error {
				_, err := io.CopyBuffer(struct{ io.Writer }{server}, struct{ io.Reader }{server}, make([]byte, 3000))
				return errors.Join(err, server.CloseWrite())
			})
			group.Go(func() error {
				random := rand.New(rand.NewPCG(seed, 1))
				for rest := sent; len(rest) > 0; {
					n, err := player.Write(rest[:min(len(rest), 1<<random.IntN(18))])
					if rest = rest[n:]; err != nil {
						return err
					}
				}
				return player.CloseWrite()
			})
			group.Go(func() error {
				got, err := io.ReadAll(player)
				assert.True(t, bytes.Equal(sent, got), "%d bytes were sent, and %d came back", len(sent), len(got))
				return err
			})
		}
		require.NoError(t, group.Wait())
		const total = players*size + 0 + 1 + 2 + 3
		assert.Equal(t, api.ByDirection{ToServer: total, ToPlayer: total}, relay.Routes()[0].Bytes, "the plaintext is counted")
	})
}

func TestFailuresPassThroughTLS(t *testing.T) {
	inEachTLSVersion(t, func(t *testing.T, e *endingTLS, client *tls.Config) {
		servers, relay := rig.ListenTCP(t, backend), e.serve("")
		for name, fail := range map[string]func(*rig.TLS){
			"a reset":            func(c *rig.TLS) { require.NoError(t, errors.Join(c.Raw.SetLinger(0), c.Raw.Close())) },
			"a forged record":    func(c *rig.TLS) { c.Raw.Send("\x17\x03\x03\x00\x20" + randomBytes(32)) },
			"a record cut short": func(c *rig.TLS) { c.Raw.Send("\x17\x03\x03\x00\x20abc"); require.NoError(t, c.Raw.CloseWrite()) },
		} {
			player, server := rig.Dial(t, public).TLS(client), servers.Next()
			player.Exchange(server, name)
			fail(player)
			expectRest(t, server, "", syscall.ECONNRESET)
		}

		player, server := rig.Dial(t, public).TLS(client), servers.Next()
		player.Exchange(server, "hello")
		require.NoError(t, errors.Join(server.SetLinger(0), server.Close()))
		_, err := player.Rest()
		require.ErrorIs(t, err, syscall.ECONNRESET, "and not close_notify, which would pass for a clean end")
		relay.WaitMetric(0, "relay_sessions")
	})
}

func TestPROXYHeaderDescribesTheHandshake(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	e, servers := newEndingTLS(t), rig.ListenTCP(t, backend)
	e.serve("proxy-protocol: v2, tls-alpn: [game/2, game/1]", "--accept-proxy-from", "127.0.0.1")
	client, raw := e.Client(playHost), rig.Dial(t, public)
	client.NextProtos = []string{"game/1", "game/2"}
	raw.Send("PROXY TCP4 192.0.2.7 192.0.2.1 5000 443\r\n")
	raw.TLS(client).Send("hello")

	server := proxyproto.NewConn(servers.Next())
	header := server.ProxyHeader()
	require.NotNil(t, header)
	assert.Equal(t, "192.0.2.7:5000 192.0.2.1:443", fmt.Sprint(header.SourceAddr, " ", header.DestinationAddr))
	tlvs := rig.Must(header.TLVs())(t)
	assert.Contains(t, tlvs, proxyproto.TLV{Type: proxyproto.PP2_TYPE_ALPN, Value: []byte("game/2")})
	assert.Contains(t, tlvs, proxyproto.TLV{Type: proxyproto.PP2_TYPE_AUTHORITY, Value: []byte(playHost)})
	ssl, found := tlvparse.FindSSL(tlvs)
	require.True(t, found)
	version, _ := ssl.SSLVersion()
	assert.Equal(t, "TLSv1.3", version)
	assert.False(t, ssl.Verified(), "there is no client certificate")
	assert.Equal(t, "hello", string(rig.Must(io.ReadAll(io.LimitReader(server, 5)))(t)))
}

func TestGameSeesThePlayerThroughTLS(t *testing.T) {
	behindASidecarAndAnAgent(t, func(t *testing.T, bed *testbed) {
		e, servers := newEndingTLS(t), bed.tcpServer(game)
		bed.serveFile([]string{fmt.Sprintf("{protocol: tcp, listen: 20000, to: '%s', sidecar: true, %s}", game, e.key)}, "--sidecar-key-file", rig.TempFile(t, rig.Key))
		for range 3 { // an agent translates only those after the first
			player := bed.dial("198.18.0.2:0", edgeAddr).TLS(e.Client(playHost))
			server := servers.Next()
			player.Exchange(server, "hello")
			assert.Equal(t, player.LocalAddr().String(), server.RemoteAddr().String())
		}
	})
}

func TestTLSOnABalancedPortTriesAnotherBackend(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	e, a, b := newEndingTLS(t), rig.ListenTCP(t, backend), rig.ListenTCP(t, "127.0.0.1:7001")
	rig.ServeFile(t, rig.RoutesFile(fmt.Sprintf("{protocol: tcp, listen: 20000, to: ['%s', '127.0.0.1:7001'], %s}", backend, e.key)))
	one, two := e.dial(), e.dial()
	one.Send("hello")
	two.Send("hello")
	a.Next().Expect("hello")
	b.Next().Expect("hello")
	require.NoError(t, a.Close())
	for range 2 {
		e.dial().Exchange(b.Next(), "hello")
	}
}
