//go:build peers

package blackbox

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"golang.org/x/net/websocket"

	"gameserver.relay/relay/test/rig"
	"gameserver.relay/relay/test/testca"
)

// wssPage plays on each URL at once: it hears a greeting, and then has a short and a long message echoed.
const wssPage = `<!doctype html><script>
const play = url => new Promise(done => {
  const socket = new WebSocket(url), messages = ["move", "state ".repeat(50000)];
  let greeting, heard = "", echoes = 0;
  socket.onerror = () => done(url + " failed");
  socket.onmessage = m => {
    if (!greeting) greeting = m.data;
    else if ((heard += m.data).length < messages[echoes].length) return; // the server echoes each fragment by itself
    else if (heard != messages[echoes++]) return done(url + " changed a message");
    heard = "";
    if (echoes < messages.length) socket.send(messages[echoes]); else socket.close();
  };
  socket.onclose = e => done(url + " had " + echoes + " echoes from " + greeting + (e.wasClean ? ", and closed cleanly" : ""));
}).then(console.log);
console.log("the page is from " + location.origin);
Promise.all([
  "wss://a.example.com/", "wss://b.example.com/game3",
  "wss://play.example.com/game3", "wss://play.example.com/game4?token=1",
  "wss://play.example.com/nowhere", "wss://untrusted.example.com/",
].map(play)).then(() => window.close());
</script>`

// serveWebSocket serves plain WebSocket. It says its port, and then echoes each frame.
func serveWebSocket(t *testing.T, port int) {
	serveHTTP(t, port, websocket.Server{Handler: func(c *websocket.Conn) {
		defer func() { _ = c.Close() }() // which answers the browser's Close frame
		message := fmt.Sprint("server ", port)
		for websocket.Message.Send(c, message) == nil && websocket.Message.Receive(c, &message) == nil {
			continue
		}
	}})
}

func TestPeerChromiumPlaysOverWSSByHostAndByPath(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	ca := testca.New()
	pinned, untrusted := saveCertificate(t, ca.Issue("*.example.com")), saveCertificate(t, ca.Issue("untrusted.example.com"))
	serveHTTP(t, 7000, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, wssPage) }))
	for port := 7001; port <= 7005; port++ {
		serveWebSocket(t, port)
	}
	relay := rig.ServeFile(t, rig.RoutesFile(
		pinned.route(443, 7000, "names: [play.example.com/page]"), // so the browser already has a connection to the games' host
		pinned.route(443, 7001, "names: [a.example.com]"),
		pinned.route(443, 7002, "names: [b.example.com]"),
		pinned.route(443, 7003, "names: [play.example.com/game3]"),
		pinned.route(443, 7004, "names: [play.example.com/game4]"),
		untrusted.route(443, 7005, "names: [untrusted.example.com]")))

	// Chromium accepts this one key, and verifies any other certificate as usual.
	pin := sha256.Sum256(pinned.Leaf.RawSubjectPublicKeyInfo)
	out := chromium(t, "--ignore-certificate-errors-spki-list="+base64.StdEncoding.EncodeToString(pin[:]), "https://play.example.com/page")
	for _, want := range []string{
		"the page is from https://play.example.com",
		"wss://a.example.com/ had 2 echoes from server 7001, and closed cleanly",
		"wss://b.example.com/game3 had 2 echoes from server 7002, and closed cleanly",
		"wss://play.example.com/game3 had 2 echoes from server 7003, and closed cleanly",
		"wss://play.example.com/game4?token=1 had 2 echoes from server 7004, and closed cleanly",
		"wss://play.example.com/nowhere failed",
		"wss://untrusted.example.com/ failed",
	} {
		assert.Contains(t, out, want)
	}
	relay.WaitLog("remote error: tls: unknown certificate")
}
