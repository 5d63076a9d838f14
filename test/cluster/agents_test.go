package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/xds/client"
	"gameserver.relay/relay/test/kube"
	"gameserver.relay/relay/test/rig"
)

// scriptedAgent is an agent's client. It reports what the test tells it to, and enters no namespace.
type scriptedAgent struct {
	w      *world
	client *client.Agent
	stop   func()

	mu       sync.Mutex
	lists    [][]route.AgentPod
	reported map[string]error
}

func (w *world) scriptedAgent(node string) *scriptedAgent {
	a := &scriptedAgent{w: w, reported: map[string]error{}}
	a.client = client.NewAgent(client.Options{Address: w.xds(), Node: node, Log: slog.New(slog.DiscardHandler)}, func(pods []route.AgentPod) {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.lists = append(a.lists, pods)
	})
	var ctx context.Context
	ctx, a.stop = context.WithCancel(w.t.Context())
	go a.client.Run(ctx, func() {})
	return a
}

func (a *scriptedAgent) received() [][]route.AgentPod {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.lists
}

// waitPods waits until the agent's list has just these Pods, each with a running container.
func (a *scriptedAgent) waitPods(names ...string) map[string]route.AgentPod {
	a.w.t.Helper()
	byName := map[string]route.AgentPod{}
	rig.Eventually(a.w.t, fmt.Sprint("the agent to have ", names), func() bool {
		lists := a.received()
		if clear(byName); lists == nil {
			return false
		}
		for _, pod := range lists[len(lists)-1] {
			if byName[pod.Name] = pod; pod.Containers == nil {
				return false
			}
		}
		return slices.Equal(names, slices.Sorted(maps.Keys(byName)))
	})
	return byName
}

// requirePods requires that the agent's list has just these Pods, and stays so.
func (a *scriptedAgent) requirePods(d time.Duration, names ...string) {
	a.w.t.Helper()
	a.waitPods(names...)
	rig.Consistently(a.w.t, d, "the list stays", func() bool {
		lists := a.received()
		return len(lists[len(lists)-1]) == len(names)
	})
}

func (a *scriptedAgent) report(g *game, err error) {
	a.reported[g.podUID()] = err
	a.client.Report(a.reported)
}

func (g *game) podUID() string {
	return string(rig.Must(g.w.CoreV1().Pods(g.GetNamespace()).Get(g.w.t.Context(), g.GetName(), metav1.GetOptions{}))(g.w.t).UID)
}

func containerID(name string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(name))) }

func running(id string) []corev1.ContainerStatus {
	return []corev1.ContainerStatus{{Name: "game", ContainerID: "containerd://" + id, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}
}

// runOn does the scheduler's work and the kubelet's, for a Pod that has its address already.
func (g *game) runOn(node string) *game {
	binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: g.GetName()}, Target: corev1.ObjectReference{Kind: "Node", Name: node}}
	require.NoError(g.w.t, g.w.CoreV1().Pods(g.GetNamespace()).Bind(g.w.t.Context(), binding, metav1.CreateOptions{}))
	g.patchPodStatus(kube.Object{"containerStatuses": running(containerID(g.GetName()))})
	return g
}

func (g *game) patchPodStatus(status kube.Object) {
	patch := rig.Must(json.Marshal(kube.Object{"status": status}))(g.w.t)
	rig.Must(g.w.CoreV1().Pods(g.GetNamespace()).Patch(g.w.t.Context(), g.GetName(), types.MergePatchType, patch, metav1.PatchOptions{}, "status"))(g.w.t)
}

func (w *world) keyFile() string { return rig.TempFile(w.t, rig.Key) }

// edgeWithKey is an edge that can serve routes to sidecars and agents.
func (w *world) edgeWithKey() *rig.Relay { return w.edge("--sidecar-key-file", w.keyFile()) }

// waitRoutes waits until an edge's routes of a name have just these options, given by protocol.
func (w *world) waitRoutes(edge *rig.Relay, name string, want map[string]string) {
	w.t.Helper()
	got := map[string]string{}
	defer func() { assert.Equal(w.t, want, got) }()
	rig.Eventually(w.t, "the routes of "+name, func() bool {
		clear(got)
		for _, r := range edge.Routes() {
			if r.Name == w.namespace+"/"+name {
				got[r.Protocol] = r.Options
			}
		}
		return maps.Equal(want, got)
	})
}

func onBoth(options string) map[string]string {
	return map[string]string{"udp": options, "tcp": options}
}

var withAgent = annotated("agent", "true")

func TestServerIsPublishedOnceItsAgentServesIt(t *testing.T) {
	w := newWorld(t)
	c, edge := w.control(w.fixedPool(10), "--agents"), w.edgeWithKey()
	agent, elsewhere := w.scriptedAgent("one"), w.scriptedAgent("two")
	w.launch("plain").runOn("one").join()
	g := w.launch("arena", withAgent).runOn("one")
	assert.Equal(t, route.AgentPod{
		UID: g.podUID(), Namespace: w.namespace, Name: "arena", Containers: []string{containerID("arena")},
	}, agent.waitPods("arena")["arena"])
	w.waitRoutes(edge, "arena", onBoth("sidecar=9359"))
	c.WaitMetric(2, "relay_xds_agents")
	elsewhere.report(g, nil)
	g.requireUnpublished()
	agent.report(g, nil)
	g.endpoint()
	elsewhere.waitPods()

	// An init container counts while it runs, and a container that has exited doesn't.
	exited := []corev1.ContainerStatus{{Name: "game", ContainerID: "containerd://" + containerID("arena"), State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}}}
	g.patchPodStatus(kube.Object{"containerStatuses": exited, "initContainerStatuses": running(containerID("init"))})
	rig.Eventually(t, "the new containers", func() bool {
		return slices.Equal(agent.waitPods("arena")["arena"].Containers, []string{containerID("init")})
	})

	// Neither the agent's restart nor a new leader costs a write, and the new leader's first list is whole.
	agent.stop()
	c.WaitMetric(1, "relay_xds_agents")
	writes := w.writes()
	c.Stop()
	agent = w.scriptedAgent("one")
	w.control(w.fixedPool(10), "--agents").WaitMetric(1, "relay_xds_edges", "current")
	agent.waitPods("arena")
	assert.Len(t, agent.received()[0], 1)
	w.requireNoWritesSince(writes, 3*time.Second)

	g.annotate("isolated", "true")
	rig.Eventually(t, "the label to follow, with no agent serving", func() bool { return !g.ready() })
	g.annotate("isolated", nil)
	rig.Consistently(t, rig.Quiet, "it waits for its agent", func() bool { return !g.ready() })
	agent.report(g, nil)
	g.endpoint()

	g.annotate("agent", nil)
	w.waitRoutes(edge, "arena", onBoth(""))
	g.join()
}

func TestPodStaysAssignedUntilItHasFinished(t *testing.T) {
	w := newWorld(t)
	c, _ := w.control(w.fixedPool(10), "--agents", "--option", "agent=true"), w.edgeWithKey()
	g := w.launch("arena").runOn("one")
	w.scriptedAgent("one").report(g, nil)
	g.endpoint()
	g.deleteServer()
	require.NoError(t, w.CoreV1().Pods(w.namespace).Delete(t.Context(), "arena", *metav1.NewDeleteOptions(600)))

	c.Stop()
	w.control(w.fixedPool(10), "--agents") // which has only the RelayPort to go by
	agent := w.scriptedAgent("one")
	agent.waitPods("arena")
	rig.Consistently(t, rig.Quiet, "the list stays", func() bool { return len(agent.received()) == 1 })
	g.setPod(corev1.PodSucceeded, g.ip)
	agent.waitPods()
}

func TestAgentUnavailableGivesTheCause(t *testing.T) {
	w := newWorld(t)
	w.control(w.fixedPool(10), "--agents")
	w.edgeWithKey()
	agent, gone := w.scriptedAgent("one"), w.scriptedAgent("three")
	published := w.launch("published", withAgent).runOn("three")
	gone.report(published, nil)
	published.endpoint()
	gone.stop()
	failing, alone := w.launch("failing", withAgent).runOn("one"), w.launch("alone", withAgent).runOn("two")
	agent.report(failing, errors.New("port 9359\nis in use"))

	assert.Equal(t, `the agent on node "one" can't serve the Pod: "port 9359\nis in use"`, w.waitEvent(failing, "AgentUnavailable"))
	assert.Contains(t, w.waitEvent(alone, "AgentUnavailable"), `no agent is connected from node "two"`)
	assert.Contains(t, w.waitEvent(published, "AgentUnavailable"), `"three"`)
	assert.True(t, published.ready())
	alone.requireUnpublished()
	failing.requireUnpublished()
	w.scriptedAgent("one").report(failing, nil)
	failing.endpoint()
}

func TestInstallWithoutAgents(t *testing.T) {
	w := newWorld(t)
	c, edge := w.control(w.fixedPool(10), "--agents"), w.edgeWithKey()
	earlier := w.launch("earlier", withAgent).runOn("one")
	w.scriptedAgent("one").report(earlier, nil)
	earlier.endpoint()
	c.Stop()

	c = w.control(w.fixedPool(10), "--option", "proxy-protocol=v2")
	g := w.launch("arena", withAgent).runOn("one")
	assert.Contains(t, w.waitEvent(g, "AgentUnavailable"), "agents are off in this install")
	g.requireUnpublished()
	w.waitEvent(earlier, "AgentUnavailable")
	w.waitRoutes(edge, "earlier", onBoth("proxy-protocol=off sidecar=false"))
	earlier.join()
	assert.Zero(t, c.Metric("relay_xds_agents"))
	c.Stop()
	edge.Stop()

	w.serve(10)
	assert.Contains(t, w.waitEvent(w.launch("next", withAgent), "AgentUnavailable"), "serve --kubernetes has no agents")
}

func TestPoolsAgentIsOnlyForServersThatCanHaveIt(t *testing.T) {
	w := newWorld(t)
	w.control(w.fixedPool(10), "--agents", "--allow-host-network", "--option", "agent=true")
	edge, agent := w.edgeWithKey(), w.scriptedAgent("one")
	onHost := func(pod *corev1.Pod) { pod.Spec.HostNetwork = true }
	for want, g := range map[string]*game{
		"sidecar=9000":      w.launch("sidecar", annotated("sidecar", "9000")),
		"proxy-protocol=v2": w.launch("header", annotated("proxy-protocol", "v2")),
		"":                  w.create("host").schedule(onHost),
	} {
		g.runOn("one").endpoint()
		w.waitRoutes(edge, g.GetName(), onBoth(want))
	}
	for want, g := range map[string]*game{
		"or a sidecar": w.launch("both", withAgent, annotated("sidecar", "true")),
		"host network": w.create("insists", withAgent).schedule(onHost),
	} {
		assert.Contains(t, w.waitEvent(g.runOn("one"), "InvalidOption"), want)
	}
	w.launch("usual").runOn("one")
	agent.waitPods("usual")
	for _, list := range agent.received() {
		assert.False(t, slices.ContainsFunc(list, func(pod route.AgentPod) bool { return pod.Name != "usual" }))
	}
}

func TestAgentOnASharedPort(t *testing.T) {
	w := newWorld(t)
	flags := []string{"--agents", "--pods", "--allow-host-network", "--option", "agent=true"}
	c, edge := w.control(w.fixedPool(10), flags...), w.edgeWithKey()
	one, two := w.scriptedAgent("one"), w.scriptedAgent("two")
	set := w.apply("shared.yaml", "spec.template")
	a := set.pod("a").runOn("one")
	one.report(a, nil)
	a.endpoint()
	b := set.pod("b").runOn("two")
	one.waitPods("matchmaker-a")
	two.waitPods("matchmaker-b")
	w.waitBackends(edge, 1, 1)
	b.requireUnpublished()
	assert.Contains(t, edge.Routes()[0].Options, "sidecar=9359")
	two.report(b, nil)
	b.endpoint()
	w.waitBackends(edge, 2, 0)

	require.NoError(t, unstructured.SetNestedField(set.template.Object, true, "spec", "hostNetwork"))
	onHost := set.pod("c").runOn("one")
	assert.Contains(t, w.waitEvent(onHost, "InvalidOption"), "host network")
	onHost.requireUnpublished()
	w.waitBackends(edge, 2, 1)
	one.waitPods("matchmaker-a")

	two.stop()
	c.Stop()
	w.control(w.fixedPool(10), flags...).WaitMetric(1, "relay_xds_edges", "current")
	rig.Consistently(t, rig.Quiet, "a member whose agent is away takes players", func() bool { return len(edge.Routes()[0].Backends) == 2 })
	a.label(poolLabel, nil)
	w.waitBackends(edge, 1, 1)
	one.requirePods(time.Second, "matchmaker-a") // which has left the cache, and still runs
	one.waitPods()
}

func TestAgentOnAPortWithManyServers(t *testing.T) {
	for protocol, keys := range map[string]string{"udp": "token-size: 12", "tcp": `name-template: "{name}.example.test"`} {
		t.Run(protocol, func(t *testing.T) {
			w := newWorld(t)
			config := w.onePort(keys + ", options: {same-port: true, outbound: 0.0.0.0/0, tcp-path: kernel}")
			c, edge := w.control(config, "--agents"), w.edgeWithKey()
			agent := w.scriptedAgent("one")
			g := w.launch("arena", withAgent).runOn("one")
			agent.waitPods("arena")
			w.waitRoutes(edge, "arena", map[string]string{protocol: "sidecar=9359"})
			assert.EqualValues(t, 7777, edge.Routes()[0].Backends[0].Port())
			g.requireUnpublished()
			agent.report(g, nil)
			g.endpoint()

			g.annotate("same-port", "true")
			assert.Contains(t, w.waitEvent(g, "InvalidOption"), "same-port")
			c.Stop()
			w.control(config, "--agents") // which has only the RelayRoute to go by
			agent = w.scriptedAgent("one")
			agent.waitPods("arena")
			g.deletePod()
			agent.waitPods()
		})
	}
}

func TestSidecarKeyIsCreatedOnceAndCleanedUp(t *testing.T) {
	w := newWorld(t)
	const name = "relay-sidecar-key"
	exists := func() bool {
		_, err := w.CoreV1().Secrets(w.namespace).Get(t.Context(), name, metav1.GetOptions{})
		return err == nil
	}
	cleanUp := func() {
		out, err := rig.Command(t.Context(), "cleanup", "--kubeconfig", w.Kubeconfig, "--namespace", w.namespace).CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
	leader := w.control(w.fixedPool(10), "--agents")
	leader.WaitMetric(1, "relay_leader")
	assert.False(t, exists())
	standby := w.control(w.fixedPool(10), "--agents", "--create-sidecar-key", "--xds-listen", "127.0.0.1:0")
	rig.Eventually(t, "a standby to create it", exists)
	created := w.secret(name)
	w.edge("--sidecar-key-file", w.mount(name, t.TempDir())+"/key").WaitReady()
	standby.Stop()
	leader.Stop()

	c := w.control(w.fixedPool(10), "--agents", "--create-sidecar-key")
	c.WaitMetric(1, "relay_leader")
	c.Stop()
	assert.Equal(t, created, w.secret(name))
	assert.NotContains(t, c.Log(), "sidecar key")
	cleanUp()
	assert.False(t, exists())

	rig.Must(w.CoreV1().Secrets(w.namespace).Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{}))(t)
	cleanUp()
	assert.True(t, exists(), "the operator's own stays")
}
