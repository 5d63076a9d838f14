package store

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"gameserver.relay/relay/internal/controller/alloc"
	"gameserver.relay/relay/internal/controller/spec"
	"gameserver.relay/relay/internal/discovery"
)

// portV1 must open in every later release.
const portV1 = `{"apiVersion": "gameserver.relay/v1", "kind": "RelayPort", "metadata": {"name": "20001", "resourceVersion": "7"},
"spec": {"port": 20001, "pool": "default", "state": "Retained", "since": "2026-01-02T03:04:05.000006Z", "targetPort": 7000, "protocols": ["UDP", "TCP"],
"owner": {"kind": "Pod", "namespace": "games", "name": "realm-0", "uid": "u1"},
"policy": {"onlyAllocated": true, "ipFamily": "IPv6", "isolated": true, "route": "packet-rate=200", "fixed": true, "retentionSeconds": 60,
"workloadKind": "StatefulSet", "workloadName": "realm", "portName": "game", "firstTargetPort": 6000}}}`

func TestRelayPortVersion1IsReadAndWrittenWhole(t *testing.T) {
	var u unstructured.Unstructured
	require.NoError(t, u.UnmarshalJSON([]byte(portV1)))
	a := decodePort(&u)
	assert.Equal(t, alloc.Retained, a.State)
	assert.Equal(t, spec.Binding{
		Port: 20001, Pool: "default", Target: 7000, Protocols: [2]bool{true, true},
		Owner: spec.Owner{Key: discovery.Key{Namespace: "games", Name: "realm-0"}, Kind: "Pod", UID: "u1"},
		Policy: spec.Policy{
			OnlyAllocated: true, IPFamily: "IPv6", Isolated: true, Route: "packet-rate=200", Fixed: true, RetentionSeconds: 60,
			WorkloadKind: "StatefulSet", WorkloadName: "realm", PortName: "game", FirstTarget: 6000,
		},
	}, a.Binding)

	again, err := encodePort(a)
	require.NoError(t, err)
	text, err := again.MarshalJSON()
	require.NoError(t, err)
	assert.JSONEq(t, portV1, string(text))
}

// v0.2.0 reads the same text with route.ParsePolicy, and drains a route whose text it can't parse.
func TestAgentAndSamePortAreStoredInTheRoute(t *testing.T) {
	for text, policy := range map[string]spec.Policy{
		"":                             {},
		"agent=true":                   {Agent: true},
		"same-port=true packet-rate=5": {SamePort: true, Route: "packet-rate=5"},
		"agent=true same-port=true":    {Agent: true, SamePort: true},
	} {
		u, err := encodePort(alloc.Allocation{Binding: spec.Binding{Port: 1, Policy: policy}})
		require.NoError(t, err)
		stored, _, _ := unstructured.NestedString(u.Object, "spec", "policy", "route")
		assert.Equal(t, text, stored)
		assert.Equal(t, policy, decodePort(u).Policy)
	}
}
