package controller

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"gameserver.relay/relay/internal/discovery"
)

func TestDepartureDuringAReconcileIsRemembered(t *testing.T) {
	c := &Controller{
		pools: map[string]*Pool{"default": {}}, ledger: newLedger(), groups: newGroups(), departures: newDepartures(),
		cluster: discovery.New(discovery.Options{}, nil), dedicated: &dedicatedServices{},
	}
	key := discovery.Key{Namespace: "games", Name: "lobby-0"}
	leave := func() {
		c.groups.of[key] = membership{discovery.Key{Namespace: "games", Name: groupPrefix + "lobby"}, "default"}
		c.regroup(key)
	}
	for range 2 { // without an earlier departure, and with one
		v := c.view(key)
		leave()
		assert.NoError(t, c.tidy(t.Context(), v, &offer{}, nil))
		assert.True(t, c.forsakes(c.view(key)))
	}
	assert.NoError(t, c.tidy(t.Context(), c.view(key), &offer{}, nil))
	assert.False(t, c.forsakes(c.view(key)))
}
