//go:build e2e

package e2e

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

// TestOperatorFindsKicksAndBansAPlayer runs the commands by port-forward, against unprivileged edges.
func TestOperatorFindsKicksAndBansAPlayer(t *testing.T) {
	needNode(t) // elsewhere there may be a NAT before the edges
	r := newRelease(t, "restricted")
	r.upgrade(t, "pools."+pool+".ports=28000-28009", "edge.drainDelay=0s", "edge.drainTimeout=5s", "edge.sessionLog.enabled=true")
	s := r.startServer(t, "arena")
	r.waitServices(t, 1)
	r.provision(t)
	m := s.play(t, 1)
	udp, tcp, endpoint := m[0], m[1], s.endpoints(t)["udp"]
	address := netip.MustParseAddrPort(udp.address).Addr().String()

	report := r.relay(t, "status", "--player", udp.address)
	t.Log("relay status --player\n", report)
	assert.Contains(t, report, udp.address+" on "+r.games+"/"+s.name)
	assert.Contains(t, report, "A ping from the edge to", "the chart has let the edge send pings")

	assert.Contains(t, r.relay(t, "kick", tcp.address), "1 TCP connection")
	eventually(t, "the kicked player to be reset, and logged", func(t *assert.CollectT) {
		_, _, err := tcp.progress(0)
		require.Error(t, err)
		logs := ""
		for _, pod := range r.pods(t, "edge") {
			text, _ := r.CoreV1().Pods(r.namespace).GetLogs(pod.Name, &corev1.PodLogOptions{}).DoRaw(ctx)
			logs += string(text)
		}
		require.Regexp(t, `"player":"`+tcp.address+`".*"cause":"kicked"`, logs)
	})
	m.udp().requireNoLoss(t)

	refused := func() bool {
		newcomer := &player{transport: "udp"}
		if newcomer.join(endpoint, s.name) != nil {
			return true
		}
		_ = newcomer.conn.Close()
		return false
	}
	require.False(t, refused())
	r.relay(t, "ban", address, "--for", "1h")
	require.True(t, refused())

	r.kubectl(t, "--namespace", r.namespace, "delete", "pods", "--selector", "app.kubernetes.io/component in (edge,controller)")
	r.kubectl(t, "--namespace", r.namespace, "rollout", "status", "deployment/relay-edge")
	eventually(t, "the new edges to count the player's datagrams as banned", func(t *assert.CollectT) {
		require.True(t, refused())
		require.Regexp(t, `banned +[1-9]`, r.relay(t, "status"))
	})

	r.relay(t, "unban", address)
	s.play(t, 1).requireNoLoss(t)
}
