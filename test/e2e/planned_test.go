//go:build e2e

package e2e

import (
	"flag"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"gameserver.relay/relay/test/e2e/crowd"
)

var playerCount = flag.Int("players", 1000, "how many players go through each planned change; two cores carry about 500")

const (
	matchSize = 100
	maxLoss   = 0.001
	// This outlasts the load balancer's health checks, so that flows have moved by its end.
	settleTime = 10 * time.Second
)

// install is a release with default values on several nodes, and its players.
type install struct {
	*release
	peers bool
	edges *edges
	crowd *crowd.Crowd
	nodes map[int]string // by the index of the players' interface to each

	changing bool
}

// A change takes edges out of service. It returns as soon as they are all draining, with
// a function that checks its own end once they have exited.
type change func(t *testing.T, playing *group) (old []*corev1.Pod, finish func())

func TestPlannedChanges(t *testing.T) {
	needNodes(t, "e2e-nodes")
	require.Positive(t, *playerCount, "-players")
	installAgones(t)
	t.Run("default", func(t *testing.T) { testPlannedChanges(t, true) })
	t.Run("without peers", func(t *testing.T) { testPlannedChanges(t, false) })
}

func testPlannedChanges(t *testing.T, peers bool) {
	in := &install{release: newDefaultRelease(t, "restricted"), peers: peers}
	if !peers {
		in.set("edge.peers.enabled=false")
	}
	in.upgrade(t)
	in.createFleet(t)
	in.edges = in.watchEdges(t)
	in.crowd, in.nodes = startCrowd(t)

	t.Run("scale", func(t *testing.T) { in.playThrough(t, in.scaleUpAndDown) })
	t.Run("upgrade", func(t *testing.T) { in.playThrough(t, in.upgradeEdges) })
	t.Run("drain", func(t *testing.T) { in.playThrough(t, in.drainNode) })
}

// cordon makes the scheduler put new edges elsewhere. It may otherwise prefer the nodes that have some, and no flow would move.
func (in *install) cordon(t *testing.T, nodes ...string) (uncordon func()) {
	in.kubectl(t, append([]string{"cordon"}, nodes...)...)
	return func() { in.kubectl(t, append([]string{"uncordon"}, nodes...)...) }
}

func (in *install) scaleUpAndDown(t *testing.T, playing *group) ([]*corev1.Pod, func()) {
	uncordon := in.cordon(t, nodesOf(in.edges.waitReady(t, 2))...)
	in.scaleEdges(t, 3)
	in.edges.waitReady(t, 3)
	uncordon()
	in.scaleEdges(t, 5)
	five := in.edges.waitReady(t, 5)
	eventually(t, "flows to move to a new node", func(t *assert.CollectT) { require.True(t, playing.anyMoved()) })
	playing.playFor(t, settleTime)
	in.edges.log(t)
	in.scaleEdges(t, 2)
	return in.edges.waitDraining(t, five, 3), func() {}
}

func (in *install) scaleEdges(t *testing.T, replicas int) {
	in.kubectl(t, "--namespace", in.namespace, "scale", "deployment/relay-edge", "--replicas", strconv.Itoa(replicas))
}

func (in *install) upgradeEdges(t *testing.T, _ *group) ([]*corev1.Pod, func()) {
	old := in.edges.waitReady(t, 2)
	defer in.cordon(t, old[0].Spec.NodeName)()
	in.set("edge.podLabels.upgraded=yes")
	in.helmUpgrade(t)
	return in.edges.waitDraining(t, old, 2), func() {}
}

func (in *install) drainNode(t *testing.T, _ *group) ([]*corev1.Pod, func()) {
	before := in.edges.waitReady(t, 2)
	i := slices.IndexFunc(before, func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "node" })
	require.NotEqual(t, -1, i, "both edges are on the games' node")
	node := before[i].Spec.NodeName
	evicted := slices.DeleteFunc(slices.Clone(before), func(pod *corev1.Pod) bool { return pod.Spec.NodeName != node })

	drain := in.command("kubectl", "drain", node, "--ignore-daemonsets", "--delete-emptydir-data")
	drain.Stderr = t.Output()
	require.NoError(t, drain.Start())
	t.Cleanup(func() {
		_ = drain.Process.Kill()
		_ = drain.Wait()
		in.kubectl(t, "uncordon", node)
	})
	return in.edges.waitDraining(t, evicted, len(evicted)), func() { require.NoError(t, drain.Wait(), "kubectl drain") }
}

// playThrough has three groups play through a change:
//   - The regulars play from before it.
//   - The joiners arrive steadily during it, so new edges own sessions too. Their match
//     ends with the regulars', after which no old edge has a reason to stay.
//   - The latecomers arrive once the old edges are draining, while the load balancer may
//     still send to those. They play until after the old edges have gone.
func (in *install) playThrough(t *testing.T, change change) {
	require.False(t, in.changing, "the change before this one hasn't finished")
	in.changing = true
	in.edges.waitReady(t, 2)
	servers := in.allocate(t, (*playerCount+matchSize-1)/matchSize+2)
	latecomers, joiners, regulars := newGroup(t, in.crowd, servers[:1]), newGroup(t, in.crowd, servers[1:2]), newGroup(t, in.crowd, servers[2:])
	in.waitBalanced(t)
	joined, _ := regulars.joinEvery(t, 2*time.Millisecond, *playerCount)
	joined()
	regulars.playFor(t, time.Second)
	require.Zero(t, regulars.outcome().moved, "flows moved before the change")

	regulars.startCounting()
	start := time.Now()
	_, stopJoining := joiners.joinEvery(t, time.Second/2, matchSize)
	old, finish := change(t, regulars)
	t.Logf("%d edges are draining after %s", len(old), time.Since(start).Round(time.Second))
	abandoned := in.nodesWithOnly(old)
	joined, _ = latecomers.joinEvery(t, 50*time.Millisecond, matchSize/2)
	joined()
	in.edges.waitReady(t, 2)
	in.waitBalanced(t)
	stopJoining()
	regulars.playFor(t, settleTime)
	in.edges.log(t)

	regulars.leave()
	joiners.leave()
	ended := time.Now()
	if !in.peers {
		latecomers.leave() // or they might keep an old edge
	}
	in.edges.requireExit(t, old)
	t.Logf("the matches ended after %s, and the old edges had gone %s later", ended.Sub(start).Round(time.Second), time.Since(ended).Round(time.Second))
	finish()
	if in.peers {
		latecomers.playFor(t, 3*time.Second)
		latecomers.leave()
	}
	in.waitServers(t, "", 0) // a server ends seconds after its last reply
	in.changing = false

	result := regulars.outcome()
	t.Log("regulars:", result)
	t.Log("joiners:", joiners.outcome())
	t.Log("latecomers:", latecomers.outcome())
	assert.InEpsilon(t, *playerCount*int(ended.Sub(start)/crowd.Tick), result.sent, 0.02, "the players didn't keep their rate: the machine is too slow")
	assert.Greater(t, result.moved, *playerCount/10, "the change moved too few flows to show anything")
	if !in.peers {
		assert.Greater(t, result.readdressed, *playerCount/10, "without peers, a flow that moves gets a new source address")
		return
	}
	for name, g := range map[string]*group{"regulars": regulars, "joiners": joiners, "latecomers": latecomers} {
		assert.Zero(t, g.outcome().readdressed, "%s whose source address changed", name)
		assert.Less(t, g.outcome().loss(), maxLoss, "the loss of the %s", name)
	}
	if len(abandoned) > 0 {
		entered := latecomers.enteredBy(abandoned, in.nodes)
		t.Logf("%d latecomers were first sent to %v, which had only draining edges", entered, abandoned)
		assert.Positive(t, entered)
	}
}
