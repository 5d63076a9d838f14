//go:build e2e

// Package e2e installs the chart in a real cluster, and plays through it. Run it
// with `make e2e`.
package e2e

import (
	"context"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"gameserver.relay/relay/test/kube"
	"gameserver.relay/relay/test/rig"
)

// patience allows for a cloud's load balancer, and for Kubernetes's own
// controllers to come back from an outage.
const patience = 5 * time.Minute

// Cleanups use the cluster too, after a test's own context has ended.
var ctx = context.Background()

// cluster is the one that E2E_KUBECONFIG names. No other is ever used.
type cluster struct {
	kube.Client
	kubeconfig string
	hasAgones  bool
}

func connect(t *testing.T) *cluster {
	c := &cluster{kubeconfig: variable(t, "E2E_KUBECONFIG")}
	config := rig.Must(clientcmd.BuildConfigFromFlags("", c.kubeconfig))(t)
	config.Timeout = 20 * time.Second
	c.Client = rig.Must(kube.NewClient(config))(t)

	c.hasAgones = c.serves(t, "allocation.agones.dev/v1")
	if !c.hasCRD(t, "gameservers.agones.dev") {
		require.NoError(t, c.InstallAgones(ctx))
		t.Cleanup(func() { c.kubectl(t, "delete", "crd", "gameservers.agones.dev") })
	}
	return c
}

func variable(t *testing.T, name string) string {
	t.Helper()
	value := os.Getenv(name)
	require.NotEmpty(t, value, "%s isn't set: use `make e2e`", name)
	return value
}

func (c *cluster) serves(t *testing.T, groupVersion string) bool {
	_, err := c.Discovery().ServerResourcesForGroupVersion(groupVersion)
	if apierrors.IsNotFound(err) {
		return false
	}
	require.NoError(t, err)
	return true
}

// hasCRD doesn't go by discovery, which can still list what the last test has deleted.
func (c *cluster) hasCRD(t *testing.T, name string) bool {
	return len(rig.Must(c.command("kubectl", "get", "crd", name, "--ignore-not-found", "--output=name").Output())(t)) > 0
}

// namespace makes one that enforces a Pod Security level, and goes with the test.
func (c *cluster) namespace(t *testing.T, prefix, level string) string {
	namespace := rig.Must(c.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		GenerateName: prefix,
		Labels:       map[string]string{"pod-security.kubernetes.io/enforce": level},
	}}, metav1.CreateOptions{}))(t)
	t.Cleanup(func() { assert.NoError(t, c.CoreV1().Namespaces().Delete(ctx, namespace.Name, metav1.DeleteOptions{})) })
	eventually(t, "the default ServiceAccount", func(t *assert.CollectT) {
		_, err := c.CoreV1().ServiceAccounts(namespace.Name).Get(ctx, "default", metav1.GetOptions{})
		require.NoError(t, err)
	})
	return namespace.Name
}

func (c *cluster) command(program string, args ...string) *exec.Cmd {
	return exec.Command(program, append([]string{"--kubeconfig", c.kubeconfig}, args...)...)
}

func (c *cluster) kubectl(t *testing.T, args ...string) {
	t.Helper()
	run(t, c.command("kubectl", args...))
}

func run(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s\n%s", cmd, out)
}

// eventually repeats a check until it passes.
func eventually(t *testing.T, what string, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, patience, 250*time.Millisecond, "waiting for "+what)
}
