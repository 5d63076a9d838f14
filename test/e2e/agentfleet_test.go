//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/test/kube"
	"gameserver.relay/relay/test/rig"
)

const optIn = agentAnnotation + `: "true"`

// TestAgentServesAFleet has edges without privileges, and follows a Fleet from before its agent to after it.
func TestAgentServesAFleet(t *testing.T) {
	r := newFleetRelease(t)
	r.upgrade(t, "agent.nodeSelector.agent=here")
	t.Cleanup(func() { r.kubectl(t, "label", "nodes", "--all", "agent-") })
	s, plain := r.startFleet(t, "arena", optIn), r.startFleet(t, "plain", "")
	network, plainNetwork := s.recordNetwork(t), plain.recordNetwork(t)

	require.True(t, t.Run("no ready label before the agent", func(t *testing.T) {
		plain.published(t)
		s.waitEvent(t, "AgentUnavailable")
		// This outlasts the wait for edges, after which the label would come anyway.
		rig.Consistently(t, 7*time.Second, "the server has no ready label", func() bool { return s.get(t).GetLabels()[readyLabel] != "true" })
		r.kubectl(t, "label", "nodes", "--all", "--overwrite", "agent=here")
		s.published(t)
	}))
	r.waitBalancedTo(t, 3)

	t.Run("transparency", s.requireTransparency)
	t.Run("players", func(t *testing.T) {
		match := s.playDualStack(t, 2)
		s.waitDirect(t, match)
		match.requireRealAddresses(t)
		r.replaceAgents(t, match, s)
	})
	t.Run("a Pod that hasn't opted in", func(t *testing.T) {
		match := plain.playDualStack(t, 1)
		match.requireNoLoss(t)
		match.requireEdgeAddresses(t)
		plainNetwork.requireOriginal(t)
	})
	t.Run("outbound behind kube-proxy", func(t *testing.T) {
		r.upgrade(t, "pools."+pool+".options.outbound={"+variable(t, "E2E_PLAYER_CIDR")+"}")
		s.waitEvent(t, "OutboundUnavailable")
		s.playDualStack(t, 1).requireRealAddresses(t)
	})
	t.Run("opt-out", func(t *testing.T) {
		network.requireChanged(t)
		s.annotate(t, agentAnnotation+"-")
		network.waitOriginal(t)
		match := s.playDualStack(t, 1)
		match.requireNoLoss(t)
		match.requireEdgeAddresses(t)
	})
	t.Run("uninstall", func(t *testing.T) {
		plain.annotate(t, agentAnnotation+"=true")
		eventually(t, "a running Pod to be served", func(t *assert.CollectT) { require.Equal(t, 1, r.servedPods(t)) })
		plainNetwork.requireChanged(t)
		r.uninstall(t)
		plainNetwork.waitOriginal(t)
		network.requireOriginal(t)
		r.requireNoKey(t)
	})
}

// TestAgentWithOffload has one Fleet whose TCP is spliced, and one whose TCP the edges' kernels forward.
func TestAgentWithOffload(t *testing.T) {
	r := newFleetRelease(t)
	r.upgrade(t, "edge.offload=on")
	spliced, kernel := r.startFleet(t, "spliced", optIn), r.startFleet(t, "kernel", optIn+", gameserver.relay/tcp-path: kernel")
	r.waitBalancedTo(t, 3)

	t.Run("transparency with splice", spliced.requireTransparency)
	t.Run("transparency in the kernel", kernel.requireTransparency)
	t.Run("players", func(t *testing.T) {
		a, b := spliced.playDualStack(t, 1), kernel.playDualStack(t, 1)
		spliced.waitDirect(t, a)
		kernel.waitDirect(t, b)
		spliced.waitOffloaded(t, a.udp())
		kernel.waitOffloaded(t, b)
		both := slices.Concat(a, b)
		both.requireRealAddresses(t)
		r.replaceAgents(t, both, spliced, kernel)
	})
	t.Run("an edge's node is cut off", kernel.playThroughCutOff)
	t.Run("the agent lets go of Pods that have ended", func(t *testing.T) {
		r.kubectl(t, "--namespace", r.games, "delete", "fleets", "--all")
		agent := r.agent(t)
		eventually(t, "the agent to have no Pod", func(t *assert.CollectT) {
			require.Zero(t, r.servedPods(t))
			require.Zero(t, metric(scrape(&agent), "relay_agent_pods"))
			require.Zero(t, metric(scrape(&agent), "relay_agent_kernel_sessions"))
		})
	})
}

// newFleetRelease has an edge on each node behind a dual-stack load balancer, and Agones in a restricted namespace.
func newFleetRelease(t *testing.T) *release {
	needNodes(t, "e2e-agent")
	installAgones(t)
	r := newAgentRelease(t)
	r.kubectl(t, "apply", "--filename", rig.Path("test/e2e/testdata/agones-restricted.yaml"))
	r.restrictGames(t)
	r.set("edge.kind=DaemonSet", "pools."+pool+".service.ipFamilies={IPv4,IPv6}", `controller.nodeSelector.kubernetes\.io/hostname=node`)
	return r
}

func (r *release) restrictGames(t *testing.T) {
	r.kubectl(t, "label", "--overwrite", "namespace", r.games, "pod-security.kubernetes.io/enforce=restricted")
}

// startFleet returns the Fleet's one server, once Agones counts it as ready. The annotations are YAML.
func (r *release) startFleet(t *testing.T, name, annotations string) server {
	ours := strings.NewReplacer("name: arena", "name: "+name, "annotations: {}", "annotations: {"+annotations+"}", "your-game:1.0", variable(t, "E2E_GAME_IMAGE"))
	fleet := ours.Replace(rig.ReadFile(t, rig.Path("test/e2e/testdata/restricted-fleet.yaml")))
	r.kubectl(t, "--namespace", r.games, "apply", "--filename", rig.TempFile(t, fleet))
	r.kubectl(t, "--namespace", r.games, "wait", "fleet/"+name, "--for=jsonpath={.status.readyReplicas}=1", "--timeout", patience.String())
	list := rig.Must(r.Dynamic.Resource(kube.GameServers).Namespace(r.games).List(ctx, metav1.ListOptions{LabelSelector: "agones.dev/fleet=" + name}))(t)
	require.Len(t, list.Items, 1)
	return server{r, list.Items[0].GetName()}
}

// waitBalancedTo waits until both of the load balancer's addresses go to n nodes. Until then, flows may move.
func (r *release) waitBalancedTo(t *testing.T, n int) {
	t.Helper()
	eventually(t, "the load balancer to follow the edges", func(t *assert.CollectT) {
		services := r.services(t)
		require.Len(t, services, 1)
		require.Len(t, services[0].Status.LoadBalancer.Ingress, len(families))
		for _, ingress := range services[0].Status.LoadBalancer.Ingress {
			require.Len(t, balancedTo(t, ingress.IP), n)
		}
	})
}

func (s server) waitOffloaded(t *testing.T, m match) {
	t.Helper()
	eventually(t, "the sessions of "+s.name+" to be offloaded", func(t *assert.CollectT) {
		sessions := s.sessions(t)
		for _, p := range m {
			assert.Equal(t, api.Kernel, sessions[p.address].Path, p.name)
		}
	})
}

func (m match) requireEdgeAddresses(t *testing.T) {
	t.Helper()
	for _, p := range m {
		assert.NotContains(t, p.addresses(), p.address, p.name)
	}
}
