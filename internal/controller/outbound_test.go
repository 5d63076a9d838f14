package controller

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/workqueue"

	"gameserver.relay/relay/internal/controller/expose"
	"gameserver.relay/relay/internal/controller/publish"
	"gameserver.relay/relay/internal/discovery"
)

func TestNewSourcesQueueOnlyServersWithOutbound(t *testing.T) {
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[discovery.Key]())
	defer queue.ShutDown()
	c := &Controller{env: &expose.Env{ReconcileQueue: queue}}
	c.outbound.sources.Store(&[]netip.Addr{netip.MustParseAddr("192.0.2.1")})
	reconcile := func(name string, outbound ...publish.PublicPort) {
		require.NoError(t, c.checkSources(&expose.Snapshot{Key: discovery.Key{Name: name}}, &expose.Exposure{Outbound: outbound}))
	}
	port := publish.PublicPort{Addresses: []string{"192.0.2.1"}}
	reconcile("listed", port)
	reconcile("plain")
	reconcile("ended", port)
	reconcile("ended")

	c.SetOutboundSources(nil)
	require.Equal(t, 1, queue.Len())
	key, _ := queue.Get()
	assert.Equal(t, "listed", key.Name)
}
