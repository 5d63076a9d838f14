//go:build e2e

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gameserver.relay/relay/test/rig"
)

// scenario takes one install through failures and upgrades. One match goes on through
// all of it, while a second server is replaced at each step.
type scenario struct {
	*release
	match     match
	transient server
	replaced  int
}

func TestLoadBalancer(t *testing.T) {
	s := &scenario{release: newRelease(t, "restricted")}
	// The first five servers fill this, so those after the upgrade need its new ports.
	s.upgrade(t, "pools."+pool+".ports=20000-20009", "pools."+pool+".quarantine=1h")
	lasting := s.startServer(t, "lasting")
	s.transient = s.startServer(t, "transient-0")
	s.waitServices(t, 1)

	t.Run("no ready label before the address", func(t *testing.T) {
		needNode(t)
		lasting.waitRunning(t)
		s.leader(t)
		// This outlasts the wait for edges, after which the label would come anyway.
		rig.Consistently(t, 7*time.Second, "the server has no ready label", func() bool {
			_, labelled := lasting.get(t).GetLabels()[readyLabel]
			return !labelled
		})
	})
	s.provision(t)
	// With twelve players, one run in 2,000 has them all on one edge.
	s.match = lasting.play(t, 4)
	s.transient.endpoints(t)
	endpoints := lasting.endpoints(t)

	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"status and check work", func(t *testing.T) { s.requireStatusAndCheck(t, lasting, s.match) }},
		{"other hosts get only probes and metrics", s.requirePrivateAdmin},
		{"leader is killed", s.killLeader},
		{"leader steps down", s.evictLeader},
		{"controller is deleted and made again", s.recreateController},
		{"upgrade grows the pool", s.growPool},
		{"API server is down", s.stopAPIServer},
		{"upgrade replaces every edge", func(t *testing.T) { s.replaceEdges(t, s.transient) }},
	} {
		ok := t.Run(step.name, func(t *testing.T) {
			step.run(t)
			s.match.requireNoLoss(t)
			require.Equal(t, endpoints, lasting.endpoints(t))
		})
		if !ok {
			return
		}
	}
	t.Run("uninstall", func(t *testing.T) { s.requireCleanUninstall(t, lasting, s.transient) })
}

// replaceServer deletes a server and creates another. What it returns waits for
// the relay to catch up with both.
func (s *scenario) replaceServer(t *testing.T) (caughtUp func()) {
	old := s.transient
	s.replaced++
	s.transient = s.startServer(t, fmt.Sprint("transient-", s.replaced))
	old.delete(t)
	return func() {
		s.transient.play(t, 1).requireNoLoss(t)
		eventually(t, "the ports of "+old.name+" to be released", func(t *assert.CollectT) { require.Zero(t, old.claims(t)) })
		require.Equal(t, 2, s.transient.claims(t))
	}
}

func (s *scenario) killLeader(t *testing.T) {
	leader := s.leader(t)
	if onNode() { // even a forced deletion starts with SIGTERM
		nodectl(t, "kill-container", containerID(leader))
	}
	s.kubectl(t, "--namespace", s.namespace, "delete", "pod", leader.Name, "--force", "--grace-period=0")
	s.replaceServer(t)()
	require.NotEqual(t, leader.Name, s.leader(t).Name)
}

func (s *scenario) evictLeader(t *testing.T) {
	leader := s.leader(t)
	s.kubectl(t, "--namespace", s.namespace, "delete", "pod", leader.Name, "--wait=false")
	s.replaceServer(t)()
	require.NotEqual(t, leader.Name, s.leader(t).Name)
}

func (s *scenario) recreateController(t *testing.T) {
	before := s.services(t)[0]
	s.kubectl(t, "--namespace", s.namespace, "delete", "deployment", "relay-controller", "--cascade=foreground")
	require.Empty(t, s.pods(t, "controller"))
	caughtUp := s.replaceServer(t)
	s.transient.waitRunning(t)
	s.upgrade(t)
	caughtUp()

	after := s.services(t)[0]
	assert.Equal(t, before.UID, after.UID)
	assert.Equal(t, before.Status.LoadBalancer, after.Status.LoadBalancer)
}

func (s *scenario) growPool(t *testing.T) {
	service, certificates, edges := s.services(t)[0], s.certificates(t), s.edgeContainers(t)
	s.upgrade(t, "pools."+pool+".ports=20000-20019")
	s.waitServices(t, 2)
	s.provision(t)
	s.replaceServer(t)()

	assert.Equal(t, service.Spec, s.services(t)[0].Spec)
	assert.Equal(t, certificates, s.certificates(t))
	assert.Equal(t, edges, s.edgeContainers(t))
}

func (s *scenario) stopAPIServer(t *testing.T) {
	needNode(t)
	if testing.Short() {
		t.Skip("the outage and the cluster's recovery take over a minute")
	}
	caughtUp := s.replaceServer(t)
	nodectl(t, "stop-apiserver")
	rig.Elapse(t, 30*time.Second, "the outage to outlast the leader's Lease")
	nodectl(t, "start-apiserver")
	s.match.requireNoLoss(t)

	// This comes while the controllers have neither a Lease nor a watch.
	late := s.startServer(t, "late")
	caughtUp()
	late.play(t, 1).requireNoLoss(t)
}

func (r *release) waitServices(t *testing.T, n int) {
	eventually(t, "the pool's Services", func(t *assert.CollectT) { require.Len(t, r.services(t), n) })
}

func (s *scenario) certificates(t *testing.T) (certificates []string) {
	for _, name := range []string{"relay-controller-tls", "relay-edge-tls"} {
		secret := rig.Must(s.CoreV1().Secrets(s.namespace).Get(ctx, name, metav1.GetOptions{}))(t)
		require.NotEmpty(t, secret.Data["tls.crt"])
		certificates = append(certificates, string(secret.Data["tls.crt"]))
	}
	return certificates
}

func (s *scenario) edgeContainers(t *testing.T) (ids []string) {
	for _, pod := range s.pods(t, "edge") {
		require.NotEmpty(t, pod.Status.ContainerStatuses, "%s is new", pod.Name)
		ids = append(ids, pod.Status.ContainerStatuses[0].ContainerID)
	}
	require.NotEmpty(t, ids)
	return ids
}
