package resource

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/route"
)

func TestBadMessageNamesItsCause(t *testing.T) {
	const pod = `{"uid":"a","namespace":"games","name":"arena"}`
	for _, c := range []struct {
		into       Message
		text, want string
	}{
		{&Assignment{}, `{"pods":[{"uid":"a","name":"arena"}]}`, "pods[0] lacks its uid, namespace or name"},
		{&Assignment{}, `{"pods":[` + pod + "," + pod + `]}`, "pods[1] has the uid of an earlier one"},
		{&Assignment{}, `{"pods":[{"uid":"a","namespace":"b","name":"c","containers":[".."]}]}`, "pods[0].containers"},
		{&Report{}, `{"pods":{}}`, "node must have"},
		{&Report{}, strings.Repeat(" ", maxNodeMessageSize+1), "more than the limit"},
		{&Sources{}, `{"addresses":["example.com"]}`, "ParseAddr"},
		{&Sources{}, `{"addresses":[` + strings.Repeat(`"::1",`, maxSources) + `"::1"]}`, "more than the limit"},
	} {
		assert.ErrorContains(t, decodeMessage([]byte(c.text), c.into), c.want)
	}
	assert.NoError(t, decodeMessage([]byte(`{"pods":[`+pod+`],"later":1}`), &Assignment{}))
}

func TestFullestNodeFitsInAMessage(t *testing.T) {
	list, report := &Assignment{}, &Report{Node: "a", Pods: map[string]string{}}
	for i := range 2000 {
		uid := fmt.Sprintf("%036d", i)
		report.Capturing = append(report.Capturing, uid)
		report.Pods[uid] = strings.Repeat("<", MaxProblemLength) // which JSON escapes
		list.Pods = append(list.Pods, route.AgentPod{
			UID: uid, Namespace: strings.Repeat("a", 63), Name: strings.Repeat("a", 253),
			Containers: slices.Repeat([]string{strings.Repeat("a", 64)}, route.MaxAgentContainers),
		})
	}
	for sent, received := range map[Message]Message{list: &Assignment{}, report: &Report{}} {
		text, err := json.Marshal(sent)
		require.NoError(t, err)
		require.NoError(t, decodeMessage(text, received))
		require.Equal(t, sent, received)
	}
}

func FuzzDecodeMessage(f *testing.F) {
	f.Add([]byte(`{"addresses":["::1"],"pods":[{"uid":"a","namespace":"b","name":"c"}]}`))
	f.Add([]byte(`{"node":"a","pods":{"a":""},"capturing":["a"]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		for first, next := range map[Message]Message{&Assignment{}: &Assignment{}, &Report{}: &Report{}, &Sources{}: &Sources{}} {
			if decodeMessage(text, first) == nil {
				again, err := json.Marshal(first)
				require.NoError(t, err)
				require.NoError(t, decodeMessage(again, next))
			}
		}
	})
}
