package cluster

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gameserver.relay/relay/test/kube"
	"gameserver.relay/relay/test/rig"
)

func TestControllerOwnsThePoolsService(t *testing.T) {
	w := newWorld(t)
	config := `
pools:
  default:
    ports: ` + w.ports(0, 3) + `
    service:
      class: example.com/lb
      annotations: {example.com/tier: "1"}
      labels: {team: games}
      ip-families: [IPv6, IPv4]
      source-ranges: [192.0.2.7/24]
  eu:
    ports: ` + w.ports(3, 1) + `
    protocols: udp
    service: {traffic-policy: Cluster, node-ports: true}`
	c := w.control(config)
	list := w.services("relay-default-1", "relay-eu-1")
	s, eu := list[0], list[1].Spec
	assert.Equal(t, corev1.ServiceTypeLoadBalancer, s.Spec.Type)
	assert.Equal(t, "example.com/lb", *s.Spec.LoadBalancerClass)
	assert.Equal(t, "1", s.Annotations["example.com/tier"])
	assert.Equal(t, "games", s.Labels["team"])
	assert.Equal(t, []corev1.IPFamily{"IPv6", "IPv4"}, s.Spec.IPFamilies)
	assert.Equal(t, []string{"192.0.2.0/24"}, s.Spec.LoadBalancerSourceRanges)
	assert.Equal(t, corev1.ServiceExternalTrafficPolicyLocal, s.Spec.ExternalTrafficPolicy)
	assert.Equal(t, map[string]string{"gameserver.relay/edge": "relay"}, s.Spec.Selector)
	assert.Len(t, s.Spec.Ports, 6)
	assert.Zero(t, s.Spec.Ports[0].NodePort)
	assert.Equal(t, corev1.ServiceExternalTrafficPolicyCluster, eu.ExternalTrafficPolicy)
	require.Len(t, eu.Ports, 1)
	assert.Equal(t, corev1.ProtocolUDP, eu.Ports[0].Protocol)
	assert.NotZero(t, eu.Ports[0].NodePort)

	// It puts back what is its own, and leaves what is somebody else's.
	s.Spec.Ports, s.Annotations["example.com/cloud"] = s.Spec.Ports[1:], "mine"
	delete(s.Labels, poolLabel)
	rig.Must(w.CoreV1().Services(w.namespace).Update(t.Context(), &s, metav1.UpdateOptions{}))(t)
	rig.Eventually(t, "the port", func() bool { return len(w.service(s.Name).Spec.Ports) == 6 })
	assert.Equal(t, "default", w.service(s.Name).Labels[poolLabel])
	assert.Equal(t, "mine", w.service(s.Name).Annotations["example.com/cloud"])
	require.NoError(t, w.CoreV1().Services(w.namespace).Delete(t.Context(), "relay-eu-1", metav1.DeleteOptions{}))

	w.edge()
	w.provision("relay-eu-1", publicIP)
	g := w.launch("arena", inPool("eu"))
	assert.Equal(t, []endpoint{{"game-udp", "UDP", publicIP, w.port(3)}}, g.endpoints())
	w.waitEvent(w.launch("chat", inPool("eu"), withPorts(kube.Port{Protocol: "TCP", ContainerPort: 1})), "InvalidOption")

	c.Stop()
	writes := w.writes()
	c = w.control(config)
	c.WaitMetric(1, "relay_xds_edges", "current")
	w.requireNoWritesSince(writes, time.Second)
}

func TestWhatTheLoadBalancerReportsIsPublished(t *testing.T) {
	w := newWorld(t)
	c := w.control("ports: " + w.ports(0, 10))
	w.edge().WaitReady()
	g := w.launch("arena")
	w.waitEvent(g, "NoAddress")
	g.requireUnpublished()
	c.WaitMetric(1, "relay_pool_services", "pending")

	w.provision("relay-default-1", "198.18.0.2")
	player := g.join()
	for _, addresses := range [][]string{{"198.18.0.3", "fd00::3"}, {"lb.example.test"}, nil, {"198.18.0.2"}} {
		w.provision("relay-default-1", addresses...)
		var want []string
		for _, address := range addresses {
			want = append(want, "LoadBalancer "+address)
		}
		if addresses == nil {
			g.waitEndpoint("")
		} else {
			g.waitEndpoint(fmt.Sprint(addresses[0], ":", w.port(0)))
			assert.Len(t, g.endpoints(), 2*len(addresses))
		}
		assert.Equal(t, want, g.addresses())
		assert.Equal(t, addresses != nil, g.ready())
		player.play()
	}
}

func TestServiceThatIsRefusedIsPending(t *testing.T) {
	w := newWorld(t)
	none, quotas := corev1.ResourceList{corev1.ResourceServicesLoadBalancers: resource.MustParse("0")}, w.CoreV1().ResourceQuotas(w.namespace)
	quota := rig.Must(quotas.Create(t.Context(), &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "none"}, Spec: corev1.ResourceQuotaSpec{Hard: none}}, metav1.CreateOptions{}))(t)
	quota.Status = corev1.ResourceQuotaStatus{Hard: none, Used: none}
	rig.Must(quotas.UpdateStatus(t.Context(), quota, metav1.UpdateOptions{}))(t)

	c := w.control(fmt.Sprintf("pools: {default: {ports: %s, service: {max-ports: 2}}}", w.ports(0, 4)))
	rig.Eventually(t, "the refusal", func() bool { return strings.Contains(c.Log(), "exceeded quota") })
	c.WaitMetric(2, "relay_pool_services", "pending")
	w.services()
}

func TestPoolIsSplitAndGrowsAndShrinks(t *testing.T) {
	w := newWorld(t)
	pool := func(size int) string {
		return fmt.Sprintf("pools: {default: {ports: %s, service: {max-ports: 2}}}", w.ports(0, size))
	}
	c := w.control(pool(3))
	w.edge()
	w.provision("relay-default-1", "198.18.0.11")
	w.provision("relay-default-2", "198.18.0.12")
	before := w.services("relay-default-1", "relay-default-2")

	c.Stop()
	c = w.control(pool(4))
	w.provision("relay-default-3", "198.18.0.13")
	assert.Equal(t, before, w.services("relay-default-1", "relay-default-2", "relay-default-3")[:2])
	var (
		games   []*game
		players []*player
	)
	for i, address := range []int{11, 11, 12, 13} {
		games = append(games, w.launch(fmt.Sprint("arena-", i)))
		players = append(players, games[i].join())
		assert.Equal(t, fmt.Sprintf("198.18.0.%d:%d", address, w.port(i)), players[i].endpoint)
	}

	// A lost address moves nobody, though another Service has room.
	games[2].end()
	c.Stop()
	c = w.control(pool(4), "--quarantine", "0s")
	w.provision("relay-default-3")
	games[3].waitEndpoint("")
	players[3].requireStillConnected()
	w.provision("relay-default-3", "198.18.0.13")
	games[3].waitEndpoint(players[3].endpoint)

	c.Stop()
	c = w.control(pool(1))
	assert.Equal(t, before[0], w.services("relay-default-1", "relay-default-3")[0])
	players[1].requireStillConnected()
	assert.Equal(t, players[3].endpoint, games[3].join().endpoint)
	games[1].end()
	games[3].end()
	w.services("relay-default-1")
	rig.Eventually(t, "the Service to shrink", func() bool { return len(w.service("relay-default-1").Spec.Ports) == 2 })

	// A pool that is removed has shrunk to nothing.
	c.Stop()
	w.control(fmt.Sprintf("pools: {other: {ports: %s}}", w.ports(10, 1)))
	w.services("relay-default-1", "relay-other-1")
	players[0].requireStillConnected()
	assert.True(t, games[0].ready())
	games[0].end()
	w.services("relay-other-1")
}

func TestPoolIsLimitedToNamespaces(t *testing.T) {
	w := newWorld(t)
	other, unlisted := w.newNamespace("other"), w.newNamespace("unlisted")
	w.control(fmt.Sprintf("pools: {default: {ports: %s, public-addresses: %s, max-ports-per-namespace: 1, namespaces: {%s: 3, %s: 0}}}",
		w.ports(0, 20), publicIP, w.namespace, other), "--watch-namespace", other+","+unlisted)
	refused := w.launch("arena", inNamespace(unlisted))
	w.waitEvent(refused, "NamespaceRefused")
	w.edge()

	var games []*game
	for i := range 8 {
		games = append(games, w.launch(fmt.Sprint("arena-", i)))
	}
	w.launch("first", inNamespace(other)).join()
	assert.Contains(t, w.waitEvent(w.launch("second", inNamespace(other)), "NamespaceFull"), "may hold 1 ports")
	served := func() []*game {
		return slices.DeleteFunc(slices.Clone(games), func(g *game) bool { return !g.ready() })
	}
	rig.Eventually(t, "three servers", func() bool { return len(served()) == 3 })
	refused.requireUnpublished()
	assert.Len(t, w.claims(), 4)

	gone := served()[0]
	gone.end()
	games = slices.DeleteFunc(games, func(g *game) bool { return g == gone })
	rig.Eventually(t, "the next in line", func() bool { return len(served()) == 3 })
}

func TestCleanup(t *testing.T) {
	w := newWorld(t)
	c := w.control("ports: "+w.ports(0, 10), "--xds-issue-for", "127.0.0.1")
	w.edge("--xds-tls-dir", w.mountEdgeSecret(t.TempDir()))
	w.provision("relay-default-1", publicIP)
	g := w.launch("arena")
	g.join()
	c.Stop()

	cleanup := func() {
		out, err := rig.Command(t.Context(), "cleanup", "--kubeconfig", w.Kubeconfig, "--namespace", w.namespace, "--unless-configmap", "relay").CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
	configMaps := w.CoreV1().ConfigMaps(w.namespace)
	rig.Must(configMaps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "relay"}}, metav1.CreateOptions{}))(t)
	cleanup()
	assert.True(t, g.ready())

	require.NoError(t, configMaps.Delete(t.Context(), "relay", metav1.DeleteOptions{}))
	cleanup()
	cleanup()
	g.requireUnpublished()
	assert.Empty(t, g.addresses())
	w.services()
	assert.Empty(t, rig.Must(w.CoreV1().Secrets(w.namespace).List(t.Context(), metav1.ListOptions{}))(t).Items)
}
