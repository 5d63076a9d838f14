package cluster

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/test/rig"
)

// request sends an HTTP request to the pool's port, and requires that the game gets it.
func (g *game) request(host, path string) *player {
	g.w.t.Helper()
	p := &player{w: g.w, server: g.GetName() + "/7777", tcp: rig.Dial(g.w.t, g.w.endpoint(0))}
	lines := []string{"GET " + path + " HTTP/1.1\r\n", "Host: " + host + "\r\n", "\r\n"}
	for _, line := range lines {
		p.tcp.Send(line)
	}
	for _, line := range lines {
		p.tcp.Expect(p.server + ":" + line)
	}
	return p
}

// listenTLS starts a web server on the game's port, which answers with the name that the handshake asked for.
func (g *game) listenTLS() *game {
	server := &httptest.Server{
		Listener: rig.Must(net.Listen("tcp", g.ip+":7777"))(g.w.t),
		Config: &http.Server{ReadHeaderTimeout: rig.Patience, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = fmt.Fprint(w, g.GetName(), ":", r.TLS.ServerName)
		})},
	}
	server.StartTLS()
	g.w.t.Cleanup(server.Close)
	return g
}

func (w *world) getTLS(host string) (string, error) {
	conn := tls.Client(rig.Dial(w.t, w.endpoint(0)), &tls.Config{ServerName: host, InsecureSkipVerify: true}) //nolint:gosec // httptest's certificate has other names
	defer conn.Close()
	if _, err := io.WriteString(conn, "GET / HTTP/1.0\r\n\r\n"); err != nil {
		return "", err
	}
	reply, err := io.ReadAll(conn)
	return string(reply), err
}

// kruiseConf has port 7777, and more parameters as names and values.
func kruiseConf(more ...string) string {
	var conf []map[string]string
	for pair := range slices.Chunk(append(more, "PortProtocols", "7777/TCP"), 2) {
		conf = append(conf, map[string]string{"name": pair[0], "value": pair[1]})
	}
	text, _ := json.Marshal(conf)
	return string(text)
}

func TestHostNames(t *testing.T) {
	w := newWorld(t)
	w.control(w.onePort("name-template: '{name}.{namespace}.play.example.com'"), "--pods")
	w.edge()
	host := func(name string) string { return name + "." + w.namespace + ".play.example.com" }
	secure, plain := w.create("secure").listenTLS().schedule(), w.apply("names.yaml", "spec.template").pod("0")
	assert.Equal(t, []endpoint{{"game-tcp", "TCP", host("secure"), w.port(0)}}, secure.endpoints())
	assert.Equal(t, fmt.Sprint(host("table-0"), ":", w.port(0)), plain.endpoint())

	assert.Contains(t, rig.Must(w.getTLS(host("secure")))(t), "secure:"+host("secure"))
	_, err := w.getTLS(host("nobody"))
	require.Error(t, err)
	player := plain.request(plain.endpoint(), "/any")

	plain.annotate("isolated", "true")
	_, err = player.tcp.Rest()
	require.Error(t, err)
}

func TestPathStaysWithTheFirstServer(t *testing.T) {
	w := newWorld(t)
	config := w.onePort("name-template: '/game{id}'")
	c := w.control(config)
	w.edge()
	// The rival is older, and first by name, but its Pod is late.
	rival, first, other := w.create("a-1").listen(7777), w.launch("b-1"), w.launch("b-10")
	assert.Equal(t, w.endpoint(0)+"/game1", first.endpoint())
	assert.Contains(t, first.get().GetAnnotations()["gameserver.relay/endpoints"], `"path":"/game1"`)
	assert.Equal(t, w.endpoint(0)+"/game10", other.endpoint())
	player := first.request(publicIP, "/game1/socket?v=2")
	other.request(publicIP, "/game10")
	assert.Contains(t, w.waitEvent(w.launch("unnumbered"), "InvalidOption"), "{id} needs a name that ends in a number")
	assert.Contains(t, w.waitEvent(rival.schedule(), "NameTaken"), "the name /game1,")

	c.Stop()
	writes := len(w.writes())
	c = w.control(config)
	c.WaitLog("edge connected")
	c.WaitLog("NameTaken")
	rival.requireUnpublished()
	player.play()
	first.request(publicIP, "/game1")
	assert.Len(t, w.writes(), writes)

	first.deleteServer()
	first.deletePod()
	assert.Equal(t, w.endpoint(0)+"/game1", rival.endpoint())
	rival.request(publicIP, "/game1")
}

func TestOpenKruiseGameHostAndPath(t *testing.T) {
	w := newWorld(t)
	w.control(w.onePort("name-template: '{name}.play.example.com'"), "--agones=false")
	w.edge()
	set := w.apply("kruise.yaml", "spec.gameServerTemplate")
	with := func(suffix string, conf ...string) *game {
		return set.pod(suffix, "game.kruise.io/network-conf="+kruiseConf(conf...))
	}
	both, host, path := with("0", "Host", "realm.example.com", "Path", "/game<id>", "PathType", "Prefix"), with("1", "Host", "r<id>.example.com"), with("2", "Path", "/p<id>")
	neither := set.pod("3")
	assert.Equal(t, fmt.Sprintf("realm.example.com:%d/game0", w.port(0)), both.endpoint())
	both.request("realm.example.com", "/game0")
	host.request(host.endpoint(), "/")
	assert.Equal(t, w.endpoint(0)+"/p2", path.endpoint())
	path.request(publicIP, "/p2")
	assert.Equal(t, fmt.Sprint("realm-3.play.example.com:", w.port(0)), neither.endpoint())

	assert.JSONEq(t, fmt.Sprintf(`{"currentNetworkState": "Ready",
		"internalAddresses": [{"ip": %q, "ports": [{"name": "7777", "protocol": "TCP", "port": 7777}]}],
		"externalAddresses": [{"ip": "", "endPoint": "realm.example.com/game0", "ports": [{"name": "7777", "protocol": "TCP", "port": %d}]}]}`,
		both.ip, w.port(0)), both.waitNetworkStatus("Ready"))

	rival := with("4", "Host", "R1.example.com")
	w.waitEvent(rival, "NameTaken")
	assert.False(t, rival.ready())
	host.deletePod()
	rival.request(rival.endpoint(), "/")
}
