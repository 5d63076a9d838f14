package cluster

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"gameserver.relay/relay/test/rig"
)

// The API server makes the table that `kubectl get relayports` prints.
func TestRelayPortsAsATable(t *testing.T) {
	w := newWorld(t)
	w.serve(1)
	row := func() map[string]string {
		var table metav1.Table
		request := w.RESTClient().Get().AbsPath("/apis/gameserver.relay/v1/namespaces", w.namespace, "relayports")
		body := rig.Must(request.SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").DoRaw(t.Context()))(t)
		require.NoError(t, json.Unmarshal(body, &table))
		require.Len(t, table.Rows, 1)
		cells := map[string]string{}
		for i, column := range table.ColumnDefinitions {
			cells[column.Name] = fmt.Sprint(table.Rows[0].Cells[i])
		}
		return cells
	}

	arena := w.launch("arena")
	arena.endpoint()
	claimed := row()
	assert.Regexp(t, `^\d+s$`, claimed["Age"])
	delete(claimed, "Age")
	port := fmt.Sprint(w.port(0))
	assert.Equal(t, map[string]string{
		"Name": port, "Port": port, "Pool": "default", "Server-Namespace": w.namespace, "Server": "arena", "Target": "7777", "State": "Claimed",
	}, claimed)

	// The object outlives its owners, so the age is that of its state.
	old := []byte(`{"spec": {"since": "2001-01-01T00:00:00.000000Z"}}`)
	rig.Must(w.relayPorts().Patch(t.Context(), port, types.MergePatchType, old, metav1.PatchOptions{}))(t)
	assert.Regexp(t, `^\d+y$`, row()["Age"])
	arena.end()
	released := row()
	assert.Equal(t, "Released", released["State"])
	assert.Regexp(t, `^\d+s$`, released["Age"])
}
