package cluster

import (
	"crypto/tls"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gameserver.relay/relay/test/rig"
)

func (w *world) secret(name string) *corev1.Secret {
	return rig.Must(w.CoreV1().Secrets(w.namespace).Get(w.t.Context(), name, metav1.GetOptions{}))(w.t)
}

// mount does what the kubelet would for a volume, and returns dir.
func (w *world) mount(secret, dir string) string {
	for name, data := range w.secret(secret).Data {
		rig.WriteFile(w.t, filepath.Join(dir, name), string(data))
	}
	return dir
}

func (w *world) mountEdgeSecret(dir string) string { return w.mount("relay-edge-tls", dir) }

func TestIssuedCertificates(t *testing.T) {
	w := newWorld(t)
	c := w.control(w.fixedPool(10), "--xds-issue-for", "127.0.0.1")
	dir := w.mountEdgeSecret(t.TempDir())
	edge := w.edge("--xds-tls-dir", dir).WaitReady()
	player := w.launch("arena").join()

	w.edge().WaitLog("no control plane")
	conn := rig.Must(tls.Dial("tcp", c.xds, &tls.Config{InsecureSkipVerify: true, NextProtos: []string{"h2"}}))(t)
	defer conn.Close()
	_, err := conn.Read(make([]byte, 1))
	assert.ErrorContains(t, err, "certificate required")
	c.WaitMetric(1, "relay_xds_edges")

	issued := w.secret("relay-edge-tls")
	c.Stop()
	c = w.control(w.fixedPool(10), "--xds-issue-for", "127.0.0.1")
	c.WaitMetric(1, "relay_xds_edges")
	assert.Equal(t, issued, w.secret("relay-edge-tls"), "a restart keeps them")

	// Deleting the Secret replaces the authority, and the edge needs no restart.
	c.Stop()
	require.NoError(t, w.CoreV1().Secrets(w.namespace).Delete(t.Context(), "relay-controller-tls", metav1.DeleteOptions{}))
	w.control(w.fixedPool(10), "--xds-issue-for", "127.0.0.1")
	w.edge("--xds-tls-dir", dir).WaitLog("unknown authority")
	assert.Zero(t, edge.Metric("relay_xds_connected"))
	w.mountEdgeSecret(dir)
	edge.WaitMetric(1, "relay_xds_connected")
	player.play()
}

func TestAgentsAndEdgesHaveCertificatesOfTheirOwn(t *testing.T) {
	w := newWorld(t)
	secrets := w.CoreV1().Secrets(w.namespace)
	requireNoAgentSecret := func() {
		_, err := secrets.Get(t.Context(), "relay-agent-tls", metav1.GetOptions{})
		require.ErrorContains(t, err, "not found")
	}
	w.control(w.fixedPool(10), "--xds-issue-for", "127.0.0.1").Stop()
	requireNoAgentSecret()
	edgeDir := w.mountEdgeSecret(t.TempDir())

	c := w.control(w.fixedPool(10), "--agents", "--xds-issue-for", "127.0.0.1")
	agentDir := w.mount("relay-agent-tls", t.TempDir())
	w.edge("--xds-tls-dir", agentDir).WaitLog("is only for agents")
	w.agentOn("two", w.xds(), "--xds-tls-dir", edgeDir).WaitLog("an agent needs a certificate")
	w.edge("--xds-tls-dir", edgeDir).WaitReady()
	w.agentOn("one", w.xds(), "--xds-tls-dir", agentDir).WaitReady()

	c.Stop()
	out, err := rig.Command(t.Context(), "cleanup", "--kubeconfig", w.Kubeconfig, "--namespace", w.namespace).CombinedOutput()
	require.NoError(t, err, "%s", out)
	requireNoAgentSecret()
}

func TestControllerReloadsItsCertificates(t *testing.T) {
	w := newWorld(t)
	w.control(w.fixedPool(10), "--xds-issue-for", "127.0.0.1").Stop()
	// An edge's certificate doesn't let it pose as a controller.
	dir := w.mountEdgeSecret(t.TempDir())
	c := w.control(w.fixedPool(10), "--xds-tls-dir", dir)
	edgeDir := w.mountEdgeSecret(t.TempDir())
	edge := w.edge("--xds-tls-dir", edgeDir)
	edge.WaitLog("x509")

	w.mount("relay-controller-tls", dir)
	edge.WaitReady()
	rig.WriteFile(t, filepath.Join(dir, "tls.key"), "half written")
	w.edge("--xds-tls-dir", edgeDir).WaitReady()
	c.WaitLog("the last good ones stay")
}
