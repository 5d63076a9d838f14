//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"gameserver.relay/relay/test/kube"
	"gameserver.relay/relay/test/rig"
)

// pool isn't "default", so that another install in the cluster leaves our servers alone.
const pool = "e2e"

// release is an install of the chart, named relay, and a namespace for its games.
type release struct {
	*cluster
	namespace string
	games     string
	flags     []string // Helm's, which every upgrade repeats
	installed bool
}

// newRelease has the provider's values, and a pool of its own.
func newRelease(t *testing.T, level string) *release {
	r := newDefaultRelease(t, level)
	r.flags = append(r.flags, "--values", providerValues(t))
	r.set("pools.default=null", "pools."+pool+".protocols=tcpudp")
	if onNode() {
		r.set("edge.resources.requests.cpu=200m") // an upgrade has four edges on its two cores
		r.set("edge.drainDelay=10s")              // only kube-proxy has to notice that an edge is ending
	} else {
		r.set("watchNamespaces={" + r.games + "}")
	}
	return r
}

// newDefaultRelease has the chart's default values, other than the image.
func newDefaultRelease(t *testing.T, level string) *release {
	c := connect(t)
	r := &release{cluster: c, namespace: c.namespace(t, "relay-e2e-", level), games: c.namespace(t, "relay-e2e-games-", "baseline")}
	if c.hasAgones {
		c.kubectl(t, "--namespace", r.games, "create", "serviceaccount", "agones-sdk")
		c.kubectl(t, "--namespace", r.games, "create", "rolebinding", "agones-sdk", "--clusterrole=agones-sdk", "--serviceaccount="+r.games+":agones-sdk")
	}

	image := variable(t, "E2E_IMAGE")
	colon := strings.LastIndex(image, ":")
	require.Positive(t, colon, "E2E_IMAGE must be REPOSITORY:TAG")
	r.flags = []string{"--set-string", "image.repository=" + image[:colon] + ",image.tag=" + image[colon+1:]}
	if c.hasCRD(t, "relayports.gameserver.relay") {
		r.set("crd.install=false")
	} else {
		t.Cleanup(func() {
			c.kubectl(t, "delete", "crd", "relayports.gameserver.relay", "relayroutes.gameserver.relay", "--ignore-not-found")
		})
	}
	t.Cleanup(func() {
		if t.Failed() {
			r.describe(t)
		}
		if r.installed {
			r.uninstall(t)
		}
	})
	return r
}

// providerValues copies the file that E2E_VALUES names, with its default pool renamed to ours.
func providerValues(t *testing.T) string {
	values := kube.Object{}
	if file := os.Getenv("E2E_VALUES"); file != "" {
		require.NoError(t, yaml.Unmarshal(rig.Must(os.ReadFile(file))(t), &values))
	}
	if settings, ok, _ := unstructured.NestedMap(values, "pools", "default"); ok {
		values["pools"] = kube.Object{pool: settings}
	}
	file := filepath.Join(t.TempDir(), "values.yaml")
	require.NoError(t, os.WriteFile(file, rig.Must(yaml.Marshal(values))(t), 0o600))
	return file
}

func (r *release) set(values ...string) {
	for _, value := range values {
		r.flags = append(r.flags, "--set", value)
	}
}

// upgrade installs or upgrades, and waits for the pods.
func (r *release) upgrade(t *testing.T, values ...string) {
	t.Helper()
	r.set(values...)
	r.helmUpgrade(t, "--wait", "--timeout", patience.String())
}

func (r *release) helmUpgrade(t *testing.T, flags ...string) {
	t.Helper()
	r.installed = true
	args := []string{"upgrade", "--install", "relay", rig.Path("deploy/helm/relay"), "--namespace", r.namespace}
	run(t, r.command("helm", slices.Concat(args, flags, r.flags)...))
}

func (r *release) uninstall(t *testing.T) {
	t.Helper()
	r.installed = false
	run(t, r.command("helm", "uninstall", "relay", "--namespace", r.namespace, "--timeout", patience.String()))
}

// services are those that the controller made, in order of name.
func (r *release) services(t require.TestingT) []corev1.Service {
	list, err := r.CoreV1().Services(r.namespace).List(ctx, metav1.ListOptions{LabelSelector: "gameserver.relay/install=relay"})
	require.NoError(t, err)
	return list.Items
}

func (r *release) pods(t require.TestingT, component string) []corev1.Pod {
	list, err := r.CoreV1().Pods(r.namespace).List(ctx, metav1.ListOptions{LabelSelector: "app.kubernetes.io/component=" + component})
	require.NoError(t, err)
	return list.Items
}

// applyExample applies one among the games, with our game's image and our pool.
func (r *release) applyExample(t *testing.T, name string) {
	ours := strings.NewReplacer("your-game:1.0", variable(t, "E2E_GAME_IMAGE"), "pool: default", "pool: "+pool)
	r.kubectl(t, "--namespace", r.games, "apply", "--filename", rig.TempFile(t, ours.Replace(rig.ReadFile(t, rig.Path("deploy/examples/"+name)))))
}

func (r *release) metrics(pod corev1.Pod) string {
	page, _ := r.CoreV1().Pods(r.namespace).ProxyGet("http", pod.Name, "8000", "metrics", nil).DoRaw(ctx)
	return string(page)
}

// leader waits until exactly one controller says that it leads.
func (r *release) leader(t *testing.T) (leader corev1.Pod) {
	t.Helper()
	eventually(t, "one leader", func(t *assert.CollectT) {
		var leaders []corev1.Pod
		for _, pod := range r.pods(t, "controller") {
			if pod.DeletionTimestamp == nil && strings.Contains(r.metrics(pod), "\nrelay_leader 1\n") {
				leaders = append(leaders, pod)
			}
		}
		require.Len(t, leaders, 1)
		leader = leaders[0]
	})
	return leader
}

// describe logs what someone would look at first after a failure.
func (r *release) describe(t *testing.T) {
	for _, pod := range r.pods(t, "edge") {
		t.Log(pod.Name, regexp.MustCompile(`(?m)^relay_(drops|sessions)\S+ [1-9].*`).FindAllString(r.metrics(pod), -1))
	}
	for _, args := range [][]string{
		{"--namespace", r.namespace, "get", "pods,relayports,leases,events", "--output=wide"},
		{"--namespace", r.games, "get", "pods,gameservers,events", "--show-labels"},
		{"--namespace", r.namespace, "logs", "--selector", "app.kubernetes.io/name=relay", "--prefix", "--tail=60", "--ignore-errors"},
	} {
		out, _ := r.command("kubectl", args...).CombinedOutput()
		t.Logf("kubectl %s\n%s", strings.Join(args, " "), out)
	}
}
