//go:build e2e

package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

// maxUDPResume is how long after the load balancer's move a UDP player may go without replies.
const maxUDPResume = time.Second

// playThroughCutOff silences an edge's node while that edge and the others have players of every kind.
func (s server) playThroughCutOff(t *testing.T) {
	const node = "node-3"
	edges := s.pods(t, "edge")
	edge := edges[slices.IndexFunc(edges, func(pod corev1.Pod) bool { return pod.Spec.NodeName == node })]
	everyone, stranded := s.playUntilEdgeHasEveryKind(t, edge.Name)
	s.waitDirect(t, everyone)
	s.waitOffloaded(t, everyone)
	everyone.requireRealAddresses(t)
	addresses := map[family]string{ipv4: s.endpoint(t, "udp", ipv4).Address, ipv6: s.endpoint(t, "udp", ipv6).Address}

	nodectl(t, "cut-off", node)
	cut := time.Now()
	t.Cleanup(func() { nodectl(t, "reconnect", node) })
	moved := map[family]time.Time{}
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		for f, address := range addresses {
			if moved[f].IsZero() && !slices.Contains(balancedTo(t, address), node) {
				moved[f] = time.Now()
			}
		}
		require.Len(t, moved, len(addresses))
	}, patience, tick, "waiting for the load balancer to leave "+node)
	t.Logf("the load balancer moved the flows after %s", moved[ipv4].Sub(cut).Round(tick))

	// Only the UDP players of that edge may have lost anything.
	stranded.udp().waitRecovered(t)
	everyone.requireRealAddresses(t)
	for _, p := range stranded {
		pause := p.longestPause()
		resumed := pause.end.Sub(moved[familyOf(p.source.String())])
		t.Logf("the %s paused for %s, until %s after the move", p.name, pause.length.Round(time.Millisecond), resumed.Round(time.Millisecond))
		assert.Greater(t, pause.length, time.Second, "the %s wasn't cut off", p.name)
		if p.transport == "udp" {
			assert.Less(t, resumed, maxUDPResume, p.name)
		} else { // TCP doubles its wait each time, so this allows only for the first retransmission after the move
			assert.Less(t, resumed, pause.length-resumed+2*time.Second, p.name)
		}
	}
	s.playDualStack(t, 1).requireRealAddresses(t)
}

// playUntilEdgeHasEveryKind adds players until an edge has one of each transport and family, since the load balancer's hash decides.
func (s server) playUntilEdgeHasEveryKind(t *testing.T, edge string) (everyone, atEdge match) {
	for _, f := range families {
		for _, transport := range []string{"udp", "tcp"} {
			for found, tries := false, 0; !found; tries++ {
				require.Less(t, tries, 20, "no %s player over %s reaches %s", transport, f, edge)
				newcomers := match{s.join(t, transport, f), s.join(t, transport, f), s.join(t, transport, f)}
				everyone = append(everyone, newcomers...)
				sessions := s.sessions(t)
				for _, p := range newcomers {
					if sessions[p.address].Edge == edge {
						atEdge, found = append(atEdge, p), true
					}
				}
			}
		}
	}
	return everyone, atEdge
}
