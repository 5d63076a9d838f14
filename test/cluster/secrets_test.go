package cluster

import (
	"bufio"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"gameserver.relay/relay/test/rig"
	"gameserver.relay/relay/test/testca"
)

// tlsInstall is a controller that has only the rights that the chart gives it, an edge, and two tenants' namespaces.
type tlsInstall struct {
	*world
	ca           *testca.CA
	ours, theirs string
	controller   controller
	firstEdge    *rig.Relay
	restart      func()
}

// withTLS starts an install whose one pool has these values. It has the pool's first ports, or one if it routes by name.
func (w *world) withTLS(pool string) *tlsInstall {
	i := &tlsInstall{world: w, ca: testca.New(), ours: w.newNamespace("ours"), theirs: w.newNamespace("theirs")}
	ports := w.ports(0, 50)
	if strings.Contains(pool, "nameTemplate") {
		ports = fmt.Sprint(w.port(0))
	}
	values := fmt.Sprintf("{sources: {pods: true, kruise: true}, watchNamespaces: [%s, %s, %s], pools: {default: {ports: %s, publicAddresses: [%s], %s}}}",
		w.namespace, i.ours, i.theirs, ports, publicIP, pool)
	i.grant("", string(w.render("controller/rbac.yaml", w.namespace, "relay", values)))
	config := rig.Must(clientcmd.LoadFromFile(w.Kubeconfig))(w.t)
	for _, auth := range config.AuthInfos {
		auth.Impersonate = "system:serviceaccount:" + w.namespace + ":relay-controller"
	}
	file, kubeconfig := w.chartConfig(w.namespace, "relay", values), rig.TempFile(w.t, string(rig.Must(clientcmd.Write(*config))(w.t)))
	start := func() {
		i.controller = w.control(file, "--kubeconfig", kubeconfig, "--xds-issue-for", "127.0.0.1", "--watch-namespace", i.ours, "--watch-namespace", i.theirs)
	}
	i.restart = func() {
		i.controller.Stop()
		start()
		i.controller.WaitLog("edge connected")
	}
	start()
	i.firstEdge = w.edge("--xds-tls-dir", w.mountEdgeSecret(w.t.TempDir()), "--tls-handshake-timeout", "1m")
	return i
}

// grant applies the Roles and RoleBindings in a manifest. namespace is for those that have none.
func (i *tlsInstall) grant(namespace, manifest string) {
	for document := range strings.SplitSeq(manifest, "\n---\n") {
		role, binding := rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}}, rbacv1.RoleBinding{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}}
		require.NoError(i.t, yaml.Unmarshal([]byte(document), &role))
		require.NoError(i.t, yaml.Unmarshal([]byte(document), &binding))
		switch role.Kind {
		case "Role":
			rig.Must(i.RbacV1().Roles(role.Namespace).Create(i.t.Context(), &role, metav1.CreateOptions{}))(i.t)
		case "RoleBinding":
			rig.Must(i.RbacV1().RoleBindings(role.Namespace).Create(i.t.Context(), &binding, metav1.CreateOptions{}))(i.t)
		}
	}
}

// optIn applies the example of a tenant's Role, for these Secrets.
func (i *tlsInstall) optIn(namespace string, secrets ...string) {
	i.grant(namespace, strings.NewReplacer("namespace: relay", "namespace: "+i.namespace, "[arena-tls]", "["+strings.Join(secrets, ",")+"]").
		Replace(rig.ReadFile(i.t, rig.Path("deploy/examples/tls-role.yaml"))))
}

// issue does cert-manager's part: it writes a new certificate to a Secret.
func (i *tlsInstall) issue(namespace, name string, hosts ...string) testca.Certificate {
	c := i.ca.Issue(hosts...)
	i.save(namespace, name, c.CertPEM, c.KeyPEM)
	return c
}

func (i *tlsInstall) save(namespace, name string, chain, key []byte) {
	secrets := i.CoreV1().Secrets(namespace)
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Type: corev1.SecretTypeTLS, Data: map[string][]byte{"tls.crt": chain, "tls.key": key}}
	_, err := secrets.Update(i.t.Context(), secret, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = secrets.Create(i.t.Context(), secret, metav1.CreateOptions{})
	}
	require.NoError(i.t, err)
}

// waitMessage waits for an Event on a server that has some text.
func (g *game) waitMessage(reason, text string) {
	g.w.t.Helper()
	selector := fmt.Sprintf("involvedObject.uid=%s,reason=%s", g.GetUID(), reason)
	rig.Eventually(g.w.t, "the Event "+reason+": "+text, func() bool {
		events := rig.Must(g.w.CoreV1().Events(g.GetNamespace()).List(g.w.t.Context(), metav1.ListOptions{FieldSelector: selector}))(g.w.t)
		return slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return strings.Contains(e.Message, text) })
	})
}

// urls waits for the ready label, and returns the url of each endpoint.
func (g *game) urls() (urls []string) {
	g.w.t.Helper()
	g.endpoint()
	var list []struct{ URL string }
	require.NoError(g.w.t, json.Unmarshal([]byte(g.get().GetAnnotations()["gameserver.relay/endpoints"]), &list))
	for _, e := range list {
		urls = append(urls, e.URL)
	}
	return urls
}

// tlsPlayer has verified the edge's certificate.
type tlsPlayer struct {
	*tls.Conn
	t       *testing.T
	replies *bufio.Reader
}

// connect makes one attempt at a handshake on the port of an endpoint.
func (i *tlsInstall) connect(endpoint, host string, alpn ...string) *tlsPlayer {
	i.t.Helper()
	address, _, _ := strings.Cut(endpoint, "/")
	_, port, _ := net.SplitHostPort(address)
	config := i.ca.Client(host)
	config.NextProtos = alpn
	conn := rig.Must(tls.DialWithDialer(&net.Dialer{Timeout: rig.Patience}, "tcp", publicIP+":"+port, config))(i.t)
	i.t.Cleanup(func() { _ = conn.Close() })
	return &tlsPlayer{conn, i.t, bufio.NewReader(conn)}
}

// reaches requires that a game gets some lines in plain text. The default is one ping.
func (p *tlsPlayer) reaches(g *game, lines ...string) *tlsPlayer {
	p.t.Helper()
	if lines == nil {
		lines = []string{"ping\n"}
	}
	require.NoError(p.t, p.SetDeadline(time.Now().Add(rig.Patience)))
	rig.Must(io.WriteString(p, strings.Join(lines, "")))(p.t)
	for _, line := range lines {
		require.Equal(p.t, g.GetName()+"/7777:"+line, rig.Must(p.replies.ReadString('\n'))(p.t))
	}
	return p
}

func (p *tlsPlayer) got(c testca.Certificate) bool {
	return p.ConnectionState().PeerCertificates[0].Equal(c.Leaf)
}

func (i *tlsInstall) waitServed(endpoint, host string, c testca.Certificate) {
	i.t.Helper()
	rig.Eventually(i.t, "the new certificate", func() bool {
		p := i.connect(endpoint, host)
		defer p.Close()
		return p.got(c)
	})
}

const playHost = "play.example.com"

func TestPoolsSecretThroughItsLife(t *testing.T) {
	i := newWorld(t).withTLS("options: {tls-secret: play}")
	g, plain := i.launch("arena"), i.launch("plain", annotated("tls-secret", "off"))
	plain.join()
	assert.Equal(t, []string{"", ""}, plain.urls())
	i.join(i.launch("datagrams", withPorts(bothOn7777[0])).endpoint(), "datagrams/7777", "UDP")
	g.waitMessage("CertificateInvalid", i.namespace+"/play: it doesn't exist")
	g.requireUnpublished()
	assert.Len(t, i.claims(), 2, "it has no port on which it could be served in plain text")

	i.issue(i.namespace, "play", "*.example.com", playHost)
	endpoint := g.endpoint()
	player := i.connect(endpoint, playHost).reaches(g)
	i.join(endpoint, "arena/7777", "UDP")
	urls := []string{"", strings.Replace(endpoint, publicIP, "wss://"+playHost, 1)}
	assert.Equal(t, urls, g.urls())
	stored := rig.Must(i.relayPorts().Get(t.Context(), fmt.Sprint(g.endpoints()[0].Port), metav1.GetOptions{}))(t)
	words, _, _ := unstructured.NestedString(stored.Object, "spec", "policy", "route")
	assert.Equal(t, "tls-secret="+i.namespace+"/play", words, "0.2.0 admits nobody to a port with a word that it doesn't know")

	writes := i.writes()
	renewed := i.issue(i.namespace, "play", playHost)
	i.waitServed(endpoint, playHost, renewed)
	other, expired := i.ca.Issue(playHost), i.ca.IssueFor(testca.Request{Hosts: []string{playHost}, NotAfter: time.Now().Add(-time.Minute)})
	for message, pair := range map[string][2][]byte{
		"its key in tls.key":         {other.CertPEM, renewed.KeyPEM},
		"the certificate expired at": {expired.CertPEM, expired.KeyPEM},
	} {
		i.save(i.namespace, "play", pair[0], pair[1])
		g.waitMessage("CertificateInvalid", message)
		assert.True(t, i.connect(endpoint, playHost).reaches(g).got(renewed), message)
	}

	require.NoError(t, i.CoreV1().Secrets(i.namespace).Delete(t.Context(), "play", metav1.DeleteOptions{}))
	i.restart()
	i.controller.WaitLog("CertificateInvalid")
	i.requireNoWritesSince(writes, rig.Quiet)
	assert.Contains(t, writes, "patch gameservers arena")
	assert.True(t, i.connect(endpoint, playHost).reaches(g).got(renewed))
	assert.Equal(t, urls, g.urls())
	late := i.launch("late")
	late.requireUnpublished()

	i.waitServed(endpoint, playHost, i.issue(i.namespace, "play", playHost))
	i.connect(late.endpoint(), playHost).reaches(late)
	player.reaches(g)
}

func TestCertificateThatExpiresInUse(t *testing.T) {
	i := newWorld(t).withTLS("options: {tls-secret: play}")
	g := i.launch("arena")
	g.waitMessage("CertificateInvalid", "it doesn't exist")
	c := i.ca.IssueFor(testca.Request{Hosts: []string{playHost}, NotAfter: time.Now().Add(8 * time.Second)})
	i.save(i.namespace, "play", c.CertPEM, c.KeyPEM)
	g.endpoint()
	g.waitMessage("CertificateInvalid", "the certificate expired at")
	assert.True(t, g.ready())
	i.launch("late").requireUnpublished()
}

func TestTenantsSecretNeedsItsRole(t *testing.T) {
	i := newWorld(t).withTLS("allowTlsSecrets: true")
	first := i.issue(i.ours, "first", playHost)
	g := i.launch("arena", inNamespace(i.ours), annotated("tls-secret", "first"))
	g.waitMessage("CertificateInvalid", "resourceNames [first]")
	g.requireUnpublished()
	i.optIn(i.ours, "first", "second", "opaque")
	endpoint := g.endpoint()
	player := i.connect(endpoint, playHost).reaches(g)

	i.launch("qualified", inNamespace(i.theirs), annotated("tls-secret", i.ours+"/first")).waitMessage("InvalidOption", "only the Secrets of its own namespace")
	i.launch("namesake", inNamespace(i.theirs), annotated("tls-secret", "first")).waitMessage("CertificateInvalid", i.theirs+"/first: the controller may not read it")
	i.launch("inside", annotated("tls-secret", "relay-controller-tls")).waitMessage("InvalidOption", "has the relay's own Secrets")
	assert.Len(t, i.claims(), 1)

	opaque := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "opaque"}, Data: map[string][]byte{"tls.crt": first.CertPEM, "tls.key": first.KeyPEM}}
	rig.Must(i.CoreV1().Secrets(i.ours).Create(t.Context(), opaque, metav1.CreateOptions{}))(t)
	for _, c := range [][3]string{
		{"opaque", "CertificateInvalid", "must be kubernetes.io/tls"},
		{"Not a name", "InvalidOption", "is not the name of a Secret"},
		{"second", "CertificateInvalid", "second: it doesn't exist"},
	} {
		g.annotate("tls-secret", c[0])
		g.waitMessage(c[1], c[2])
		assert.True(t, i.connect(endpoint, playHost).reaches(g).got(first), c[0])
	}
	i.restart()
	slow := tls.Client(rig.Dial(t, endpoint), i.ca.Client(playHost))
	assert.True(t, i.connect(endpoint, playHost).reaches(g).got(first))
	i.waitServed(endpoint, playHost, i.issue(i.ours, "second", playHost))
	require.NoError(t, slow.HandshakeContext(t.Context()), "it was accepted before the route changed")
	player.reaches(g)

	g.annotate("tls-secret", nil)
	rig.Eventually(t, "the url to go", func() bool { return g.urls()[1] == "" })
	g.join()
	player.reaches(g)
}

func TestRunningServerStaysPlainUntilItsCertificateIsThere(t *testing.T) {
	i := newWorld(t).withTLS("allowTlsSecrets: true")
	i.optIn(i.ours, "own")
	g := i.launch("arena", inNamespace(i.ours))
	player := g.join()
	g.annotate("tls-secret", "own")
	g.waitMessage("CertificateInvalid", "it doesn't exist")
	g.join()
	i.issue(i.ours, "own", playHost)
	rig.Eventually(t, "a url", func() bool { return g.urls()[1] != "" })
	i.connect(g.endpoint(), playHost).reaches(g)
	player.play()
}

func TestSharedPortEndsTLS(t *testing.T) {
	i := newWorld(t).withTLS("options: {tls-secret: [other, play], tls-alpn: h2}")
	i.issue(i.namespace, "other", "*.other.example.com")
	g := i.apply("shared.yaml", "spec.template").pod("a", "ports=7777/tcp")
	g.waitMessage("CertificateInvalid", "play: it doesn't exist")
	g.requireUnpublished()
	i.issue(i.namespace, "play", playHost)
	assert.Equal(t, []string{fmt.Sprint("https://", playHost, ":", i.port(0))}, g.urls())
	assert.Equal(t, "h2", i.connect(g.endpoint(), playHost, "h2").reaches(g).ConnectionState().NegotiatedProtocol)
}

func TestRetainedSharedPortIsNotServedInPlainText(t *testing.T) {
	i := newWorld(t).withTLS("options: {tls-secret: play}")
	set := i.apply("shared.yaml", "spec.template")
	plain := set.pod("a", "ports=7777/tcp", "tls-secret=off")
	endpoint := plain.endpoint()
	plain.deletePod()
	i.waitState(i.port(0), "Retained")

	g := set.pod("b", "ports=7777/tcp")
	g.waitMessage("CertificateInvalid", "play: it doesn't exist")
	g.requireUnpublished()
	assert.True(t, rig.Refused(t, endpoint))
	i.issue(i.namespace, "play", playHost)
	assert.Equal(t, endpoint, g.endpoint())
	i.connect(endpoint, playHost).reaches(g)
}

func TestDedicatedServiceIsNotServedInPlainText(t *testing.T) {
	i := newWorld(t).withTLS("dedicated: {}, options: {tls-secret: play, dedicated: true}")
	i.launch("arena").waitMessage("InvalidOption", "no relay in its path to end TLS")
	i.launch("own", annotated("tls-secret", "play")).waitMessage("InvalidOption", "can set allow-tls-secrets")
	i.services()
}

func getRequest(path string) []string {
	return []string{"GET " + path + " HTTP/1.1\r\n", "Host: " + playHost + "\r\n", "\r\n"}
}

func TestExampleOfWSS(t *testing.T) {
	w := newWorld(t)
	pool := regexp.MustCompile(`ports: 443, (.*)}}\n`).FindStringSubmatch(rig.ReadFile(t, rig.Path("deploy/examples/wss.yaml")))[1]
	i, certificate := w.withTLS(pool+", allowTlsSecrets: true"), example(w, "wss.yaml", "spec").Object
	hosts, _, _ := unstructured.NestedStringSlice(certificate, "dnsNames")
	i.issue(i.namespace, certificate["secretName"].(string), hosts...)
	for _, g := range []*game{i.launch("one", inNamespace(i.ours)), i.launch("two", inNamespace(i.theirs))} {
		path := "/" + g.GetNamespace() + "/" + g.GetName()
		assert.Equal(t, []string{fmt.Sprint("wss://", playHost, ":", i.port(0), path)}, g.urls())
		i.connect(g.endpoint(), playHost).reaches(g, getRequest(path)...)
	}

	i.optIn(i.theirs, "own")
	i.issue(i.theirs, "own", playHost)
	g := i.launch("three", inNamespace(i.theirs), annotated("tls-secret", "own"))
	g.waitMessage("InvalidOption", "their players would be offered this certificate")
	g.requireUnpublished()
}

func TestWildcardsAndTheDefaultServer(t *testing.T) {
	w := newWorld(t)
	i := w.withTLS(fmt.Sprintf("nameTemplate: '*.{name}.example.com', defaultServer: %s/lobby, options: {tls-secret: play}", w.namespace))
	i.issue(i.namespace, "play", "*.example.com", "*.arena.example.com")
	arena, lobby := i.launch("arena"), i.launch("lobby")
	passed := i.create("passed", annotated("tls-secret", "off")).listenTLS().schedule()
	assert.Equal(t, []string{fmt.Sprint("wss://arena.example.com:", i.port(0))}, arena.urls())
	assert.Equal(t, fmt.Sprint("lobby.example.com:", i.port(0)), lobby.endpoint())
	for host, g := range map[string]*game{"arena": arena, "room.arena": arena, "lobby": lobby, "nobody": lobby} {
		i.connect(g.endpoint(), host+".example.com").reaches(g)
	}
	assert.Equal(t, []string{""}, passed.urls())
	assert.Contains(t, rig.Must(i.getTLS("a.b.passed.example.com"))(t), "passed:a.b.passed.example.com")

	i.launch("room.arena", inNamespace(i.theirs)).waitMessage("NameTaken", "*.room.arena.example.com")
	uncovered := i.launch("deep.down")
	uncovered.waitMessage("CertificateInvalid", "is for the host deep.down.example.com")
	uncovered.endpoint()
}

func TestOpenKruiseGameTLS(t *testing.T) {
	i := newWorld(t).withTLS("nameTemplate: '{namespace}.example.com/{name}', allowTlsSecrets: true")
	tenant := *i.world
	tenant.namespace = i.ours
	set, host := tenant.apply("kruise.yaml", "spec.gameServerTemplate"), i.ours+".example.com"
	with := func(suffix string, conf ...string) *game {
		return set.pod(suffix, "game.kruise.io/network-conf="+kruiseConf(conf...))
	}
	i.optIn(i.ours, "own")
	i.issue(i.ours, "own", host, i.theirs+".example.com")
	g := with("3", "Host", host, "Path", "/game<id>", "TlsHosts", host, "TlsSecretName", "own")
	assert.Equal(t, []string{fmt.Sprint("wss://", host, ":", i.port(0), "/game3")}, g.urls())
	i.connect(g.endpoint(), host).reaches(g, getRequest("/game3")...)

	with("4", "Host", i.theirs+".example.com", "Path", "/game<id>", "TlsSecretName", "own").waitMessage("InvalidOption", "keeps the pool's namespaces apart")
	with("5", "TlsHosts", host).waitMessage("InvalidOption", "add TlsSecretName")
	with("6", "TlsHosts", i.theirs+".example.com", "TlsSecretName", "own").waitMessage("OptionIgnored", "TlsHosts gives a server no host")
}

func TestLimitOnSecretsIsForEachNamespace(t *testing.T) {
	i := newWorld(t).withTLS("allowTlsSecrets: true")
	var greedy []*game
	for n := range 4 {
		g := i.launch(fmt.Sprint("greedy-", n), inNamespace(i.theirs), annotated("tls-secret", strings.ReplaceAll("aN,bN,cN,dN,eN,fN,gN,hN", "N", fmt.Sprint(n))))
		g.waitMessage("CertificateInvalid", "may not read it")
		greedy = append(greedy, g)
	}
	launch := func(namespace string) *game {
		i.optIn(namespace, "own")
		i.issue(namespace, "own", playHost)
		return i.launch("arena", inNamespace(namespace), annotated("tls-secret", "own"))
	}
	refused, other := launch(i.theirs), launch(i.ours)
	refused.waitMessage("CertificateInvalid", "can use 32 Secrets")
	i.connect(other.endpoint(), playHost).reaches(other)
	greedy[0].deleteServer()
	i.connect(refused.endpoint(), playHost).reaches(refused)
}

func TestOneProcessEndsTLSWithASecret(t *testing.T) {
	i := &tlsInstall{world: newWorld(t), ca: testca.New()}
	i.serve(2, "--option", "tls-secret=play")
	i.issue(i.namespace, "play", publicIP)
	g := i.launch("arena")
	assert.Equal(t, []string{"", "wss://" + g.endpoint()}, g.urls())
	i.connect(g.endpoint(), publicIP).reaches(g)
}

func TestTenantCanNeitherTakeNorTurnOffAnothersHTTP2(t *testing.T) {
	i := newWorld(t).withTLS("nameTemplate: '{name}.example.com', allowTlsSecrets: true, options: {tls-secret: play}")
	i.issue(i.namespace, "play", "*.example.com")
	i.optIn(i.ours, "own")
	i.issue(i.ours, "own", "grpc.example.com")
	grpc := i.launch("grpc", inNamespace(i.ours), annotated("tls-secret", "own"), annotated("tls-alpn", "h2"))
	wide := i.launch("wide", inNamespace(i.theirs), annotated("tls-alpn", "h2"))
	negotiated := func(g *game) string {
		return i.connect(g.endpoint(), g.GetName()+".example.com", "h2", "http/1.1").ConnectionState().NegotiatedProtocol
	}
	wide.waitMessage("OptionIgnored", "the requests for every host in the certificate")
	assert.Equal(t, "http/1.1", negotiated(wide))

	// It keeps the pool's certificate while its own is missing.
	wide.annotate("tls-secret", "missing")
	wide.waitMessage("CertificateInvalid", "may not read it")
	assert.Equal(t, "http/1.1", negotiated(wide))

	byPath := i.apply("kruise.yaml", "spec.gameServerTemplate").pod("0", "game.kruise.io/network-conf="+kruiseConf("Path", "/game"))
	byPath.waitMessage("InvalidOption", "would turn off HTTP/2")
	assert.Equal(t, "h2", negotiated(grpc))
}

func TestHostInAURLCannotBeTakenFromAPath(t *testing.T) {
	i := newWorld(t).withTLS("nameTemplate: 'play.example.com/{name}', options: {tls-secret: play}")
	i.issue(i.namespace, "play", playHost)
	g := i.apply("kruise.yaml", "spec.gameServerTemplate").pod("0", "game.kruise.io/network-conf="+kruiseConf("Path", "/game"))
	assert.Equal(t, []string{fmt.Sprint("wss://", playHost, ":", i.port(0), "/game")}, g.urls())
	i.launch("game", inNamespace(i.theirs)).waitMessage("NameTaken", playHost+"/game")
	i.connect(g.endpoint(), playHost).reaches(g, getRequest("/game")...)
}

// Version 0.2.0 ignores TlsSecretName, and writes no RelayRoutes.
func TestUpgradeKeepsAServerWhoseTLSParametersWereIgnored(t *testing.T) {
	w := newWorld(t)
	config := w.onePort("name-template: '/{name}'")
	old := w.control(config, "--kruise")
	w.edge()
	set, conf := w.apply("kruise.yaml", "spec.gameServerTemplate"), kruiseConf("Path", "/game<id>", "TlsHosts", playHost, "TlsSecretName", "own")
	g := set.pod("0", "game.kruise.io/network-conf="+kruiseConf("Path", "/game<id>"))
	endpoint := g.endpoint()
	old.Stop()
	require.NoError(t, w.relayRoutes().DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	patch := fmt.Sprintf(`{"metadata": {"annotations": {"game.kruise.io/network-conf": %q}}}`, conf)
	rig.Must(w.CoreV1().Pods(w.namespace).Patch(t.Context(), g.GetName(), types.MergePatchType, []byte(patch), metav1.PatchOptions{}))(t)

	w.control(config, "--kruise").WaitLog("edge connected")
	g.waitMessage("InvalidOption", "can set allow-tls-secrets")
	require.True(t, g.ready())
	g.request(strings.TrimSuffix(endpoint, "/game0"), "/game0")

	late := set.pod("1", "game.kruise.io/network-conf="+conf)
	late.waitMessage("InvalidOption", "can set allow-tls-secrets")
	late.requireUnpublished()
}
