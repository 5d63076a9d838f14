//go:build e2e

package e2e

import (
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

// replaceAgents ends the agent of the games' node in each way. The match loses nothing, and new players can join.
func (r *release) replaceAgents(t *testing.T, m match, servers ...server) {
	for _, step := range []struct {
		name string
		end  func(*testing.T, corev1.Pod)
	}{
		{"the agent is upgraded", func(t *testing.T, _ corev1.Pod) {
			r.set("agent.podLabels.upgraded=yes")
			r.helmUpgrade(t)
			r.kubectl(t, "--namespace", r.namespace, "rollout", "status", "daemonset/relay-agent", "--timeout", patience.String())
		}},
		{"the agent's Pod is deleted", func(t *testing.T, old corev1.Pod) {
			r.kubectl(t, "--namespace", r.namespace, "delete", "pod", old.Name, "--wait=false")
		}},
		{"the agent is killed", func(t *testing.T, old corev1.Pod) { nodectl(t, "kill-container", containerID(old)) }},
		{"the agent is killed while there is no controller", func(t *testing.T, old corev1.Pod) {
			r.kubectl(t, "--namespace", r.namespace, "scale", "deployment/relay-controller", "--replicas=0")
			t.Cleanup(func() {
				r.kubectl(t, "--namespace", r.namespace, "scale", "deployment/relay-controller", "--replicas=1")
				r.leader(t)
			})
			eventually(t, "the controller to go", func(t *assert.CollectT) { require.Empty(t, r.pods(t, "controller")) })
			nodectl(t, "kill-container", containerID(old))
		}},
	} {
		ok := t.Run(step.name, func(t *testing.T) {
			old := r.agent(t)
			step.end(t, old)
			r.waitReplaced(t, old, len(servers))
			m.requireRealAddresses(t)
			for _, s := range servers {
				newcomers := s.playDualStack(t, 1)
				s.waitDirect(t, newcomers)
				newcomers.requireRealAddresses(t)
			}
			m.requireRealAddresses(t)
		})
		if !ok {
			return
		}
	}
}

// waitReplaced waits until the old agent's process has gone, and another serves n Pods.
func (r *release) waitReplaced(t *testing.T, old corev1.Pod, n int) {
	t.Helper()
	eventually(t, "a new agent to serve alone", func(t *assert.CollectT) {
		require.False(t, slices.ContainsFunc(r.pods(t, "agent"), func(pod corev1.Pod) bool {
			return len(pod.Status.ContainerStatuses) > 0 && containerID(pod) == containerID(old)
		}), "%s is still there", old.Name)
		require.Equal(t, n, r.servedPods(t))
	})
}

var servingSeries = regexp.MustCompile(`(?m)^relay_agent_pods\{state="serving"\} (\d+)$`)

func (r *release) servedPods(t require.TestingT) int {
	agent := r.agent(t)
	series := servingSeries.FindStringSubmatch(scrape(&agent))
	require.NotNil(t, series, "%s has no metrics", agent.Name)
	n, err := strconv.Atoi(series[1])
	require.NoError(t, err)
	return n
}
