//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"gameserver.relay/relay/test/rig"
)

// requireCleanUninstall uninstalls under published servers.
func (r *release) requireCleanUninstall(t *testing.T, servers ...server) {
	for _, s := range servers {
		s.endpoints(t)
	}
	r.uninstall(t)

	// A cloud holds a Service until its load balancer is gone.
	eventually(t, "the Services to go", func(t *assert.CollectT) {
		list, err := r.CoreV1().Services(r.namespace).List(ctx, metav1.ListOptions{})
		require.NoError(t, err)
		require.Empty(t, list.Items)
	})
	for _, secret := range rig.Must(r.CoreV1().Secrets(r.namespace).List(ctx, metav1.ListOptions{}))(t).Items {
		assert.NotContains(t, secret.Name, "-tls")
	}
	assert.True(t, r.serves(t, "gameserver.relay/v1"), "the CRD stays")

	for _, s := range servers {
		gs := s.get(t)
		assert.NotContains(t, gs.GetLabels(), readyLabel)
		assert.NotContains(t, gs.GetAnnotations(), "gameserver.relay/endpoint")
		addresses, _, _ := unstructured.NestedSlice(gs.Object, "status", "addresses")
		for _, address := range addresses {
			assert.NotSubset(t, address, map[string]any{"type": "LoadBalancer"})
		}
		s.delete(t)
	}
}
