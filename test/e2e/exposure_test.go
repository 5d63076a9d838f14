//go:build e2e

package e2e

import (
	"net/netip"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gameserver.relay/relay/test/rig"
)

// requirePrivateAdmin asks by the API server's proxy, which dials a Pod's address as another Pod would.
func (r *release) requirePrivateAdmin(t *testing.T) {
	edge := r.pods(t, "edge")[0]
	get := func(path string) (string, error) {
		body, err := r.CoreV1().Pods(r.namespace).ProxyGet("http", edge.Name, "8000", path, nil).DoRaw(ctx)
		return string(body), err
	}
	for _, path := range []string{"livez", "readyz", "metrics"} {
		assert.NotContains(t, rig.Must(get(path))(t), r.games+"/", "/%s names a server", path)
	}
	for _, path := range []string{"routes", "status", "offload", "sessions", "debug/pprof/"} {
		_, err := get(path)
		assert.True(t, apierrors.IsForbidden(err), "/%s: %v", path, err)
	}
}

// requireOnlyPoolListens reads the node's table of TCP listeners, for an edge on the host network.
// Besides the pool, it may have only the peer port, on the node's own address.
func requireOnlyPoolListens(t *testing.T, first, last uint16) {
	peer := netip.AddrPortFrom(netip.MustParseAddr(variable(t, "E2E_NODE_IP")), 9358)
	public := 0
	for line := range strings.Lines(string(rig.Must(exec.Command("ss", "--no-header", "--listening", "--tcp", "--numeric", "--extended").Output())(t))) {
		if !strings.Contains(line, "uid:65532 ") {
			continue
		}
		local := netip.MustParseAddrPort(strings.Replace(strings.Fields(line)[3], "*", "[::]", 1))
		if !local.Addr().IsLoopback() && local != peer {
			assert.True(t, first <= local.Port() && local.Port() <= last, line)
			public++
		}
	}
	require.Positive(t, public)
}

func TestTrustedProxiesMayNotCoverThePods(t *testing.T) {
	r := newRelease(t, "restricted")
	r.upgrade(t, "pools."+pool+".ports=26000-26009", "edge.replicas=1", "controller.replicas=1", "edge.acceptProxyFrom={192.0.2.255}")
	before := r.pods(t, "edge")

	args := []string{"upgrade", "relay", rig.Path("deploy/helm/relay"), "--namespace", r.namespace, "--reuse-values", "--set", "edge.acceptProxyFrom={0.0.0.0/0,::/0}"}
	out, err := r.command("helm", args...).CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(out), "so any Pod could pose as any player")
	assert.Equal(t, before, r.pods(t, "edge"))
}
