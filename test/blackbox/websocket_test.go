package blackbox

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"golang.org/x/net/websocket"

	"gameserver.relay/relay/test/rig"
)

// testCertificate is a certificate for *.example.com, and the configs that have and trust it.
type testCertificate struct{ server, client *tls.Config }

func newTestCertificate(t *testing.T) testCertificate {
	s := httptest.NewTLSServer(nil)
	t.Cleanup(s.Close)
	roots := x509.NewCertPool()
	roots.AddCert(s.Certificate())
	return testCertificate{s.TLS, &tls.Config{RootCAs: roots, ServerName: "play.example.com"}}
}

// webGames routes /game0 and /game1 to WebSocket servers that say their numbers, and then echo.
func webGames(t *testing.T) {
	for i := range 2 {
		listener := rig.ListenTCP(t, loopback(7000+i).String())
		go func() {
			_ = http.Serve(listener, websocket.Server{Handler: func(c *websocket.Conn) {
				_, _ = fmt.Fprint(c, "game ", i)
				_, _ = io.Copy(c, c)
			}})
		}()
	}
	rig.ServeFile(t, rig.RoutesFile(byName(7000, "/game0"), byName(7001, "/game1")))
}
