//go:build e2e

package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

// waitBalanced waits until the load balancer sends to the nodes of the edges that stay, and to no other.
func (in *install) waitBalanced(t *testing.T) {
	t.Helper()
	ingress := in.services(t)[0].Status.LoadBalancer.Ingress
	require.NotEmpty(t, ingress)
	eventually(t, "the load balancer to follow the edges", func(t *assert.CollectT) {
		staying, _ := in.edges.list()
		require.ElementsMatch(t, nodesOf(staying), balancedTo(t, ingress[0].IP))
	})
}

// balancedTo returns the nodes that the load balancer sends an address's packets to.
func balancedTo(t require.TestingT, address string) (nodes []string) {
	ip := exec.Command("nsenter", "--net="+os.Getenv("E2E_PLAYER_NETNS"), "ip", familyOf(address).flag(), "-json", "route", "show", address)
	out, err := ip.Output()
	require.NoError(t, err)
	var routes []struct {
		Dev      string // if there is one next hop
		Nexthops []struct{ Dev string }
	}
	require.NoError(t, json.Unmarshal(out, &routes))
	require.Len(t, routes, 1)
	if routes[0].Dev != "" {
		nodes = append(nodes, routes[0].Dev)
	}
	for _, hop := range routes[0].Nexthops {
		nodes = append(nodes, hop.Dev)
	}
	return nodes
}

// nodesWithOnly returns the nodes of these edges that have no edge that stays.
func (in *install) nodesWithOnly(old []*corev1.Pod) []string {
	staying, _ := in.edges.list()
	return slices.DeleteFunc(nodesOf(old), func(node string) bool { return slices.Contains(nodesOf(staying), node) })
}

func nodesOf(pods []*corev1.Pod) (nodes []string) {
	for _, pod := range pods {
		nodes = append(nodes, pod.Spec.NodeName)
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}
