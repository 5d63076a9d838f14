//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"gameserver.relay/relay/test/rig"
)

func (r *release) helmTest() (string, error) {
	out, err := r.command("helm", "test", "relay", "--namespace", r.namespace, "--logs").CombinedOutput()
	return string(out), err
}

func (r *release) requireHelmTest(t *testing.T) {
	t.Helper()
	out, err := r.helmTest()
	require.NoError(t, err, out)
	assert.Regexp(t, `ok +UDP \S+: answered`, out)
	assert.Regexp(t, `ok +TCP \S+: answered`, out)
}

func TestHelmTest(t *testing.T) {
	r := newRelease(t, "restricted")
	r.upgrade(t, "pools."+pool+".ports=23000-23009", "edge.replicas=1", "controller.replicas=1")
	r.waitServices(t, 1)
	r.provision(t)
	r.requireHelmTest(t)
	if !onNode() {
		return
	}

	// In this mode kube-proxy leaves the address to the load balancer, and the node has none.
	patch := `[{"op": "add", "path": "/status/loadBalancer/ingress/0/ipMode", "value": "Proxy"}]`
	rig.Must(r.CoreV1().Services(r.namespace).Patch(ctx, r.services(t)[0].Name, types.JSONPatchType, []byte(patch), metav1.PatchOptions{}, "status"))(t)
	out, err := r.helmTest()
	require.Error(t, err, out)
	assert.Regexp(t, `FAILED +UDP`, out)
	assert.Regexp(t, `FAILED +TCP`, out)
	assert.Contains(t, out, "nothing reached this Pod")
}
