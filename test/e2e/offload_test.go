//go:build e2e

package e2e

import (
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOffload(t *testing.T) {
	r := newRelease(t, "privileged")
	r.upgrade(t, "edge.offload=on", "edge.replicas=1", "pools."+pool+".ports=23000-23009")
	s := r.startServer(t, "offloaded")
	r.waitServices(t, 1)
	r.provision(t)
	match := s.play(t, 2)

	eventually(t, "the kernel to forward both UDP players", func(t *assert.CollectT) {
		metrics := r.metrics(r.pods(t, "edge")[0])
		require.Contains(t, metrics, "\nrelay_offload_sessions 2\n")
		counts := regexp.MustCompile(`(?m)^relay_offload_packets_total\S+ (\d+)$`).FindAllStringSubmatch(metrics, -1)
		require.Len(t, counts, 2)
		for _, count := range counts {
			n, _ := strconv.Atoi(count[1])
			require.Greater(t, n, 100)
		}
	})
	match.requireNoLoss(t)
}
