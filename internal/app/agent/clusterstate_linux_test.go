package agent

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/route"
)

// podsV1 must open in every later release.
var podsV1 = `{"version":1,"node":"one","pods":[{"uid":"u1","namespace":"games","name":"arena","containers":["` + strings.Repeat("a", 64) + `"]}]}`

func savedIn(dir string, log *bytes.Buffer) *savedPods {
	return &savedPods{dir: dir, node: "one", log: slog.New(slog.NewTextHandler(log, nil))}
}

func TestSavedPodsOutliveTheProcess(t *testing.T) {
	var log bytes.Buffer
	dir := filepath.Join(t.TempDir(), "state")
	s := savedIn(dir, &log)
	_, found := s.load()
	assert.False(t, found)
	assert.Empty(t, log.String())

	for _, want := range [][]route.AgentPod{nil, {{
		UID: "u1", Namespace: "games", Name: "arena", Containers: []string{strings.Repeat("a", 64)},
	}}} {
		s.save(want)
		got, found := savedIn(dir, &log).load()
		assert.True(t, found, "an empty list counts too")
		assert.Equal(t, want, got)
	}
	text, err := os.ReadFile(s.path())
	require.NoError(t, err)
	assert.JSONEq(t, podsV1, string(text))
}

func TestBadSavedPodsAreLoggedAndReplaced(t *testing.T) {
	for text, want := range map[string]string{
		podsV1[:50]:                              "unexpected end",
		`{}`:                                     "no version",
		`{"version":2,"pods":{}}`:                "version 2",
		strings.Replace(podsV1, "one", "two", 1): "for the node",
		strings.Replace(podsV1, "games", "", 1):  "lacks its uid, namespace or name",
		strings.Repeat(" ", maxPodsFileSize+1):   "larger than the limit",
	} {
		var log bytes.Buffer
		s := savedIn(t.TempDir(), &log)
		require.NoError(t, os.WriteFile(s.path(), []byte(text), 0o600))
		pods, found := s.load()
		assert.False(t, found || pods != nil, want)
		assert.Contains(t, log.String(), want)
		s.save(nil)
		_, found = s.load()
		assert.True(t, found)
	}
}

func TestFailedSaveIsLoggedOnceAndTriedAgain(t *testing.T) {
	var log bytes.Buffer
	s := savedIn(t.TempDir(), &log)
	require.NoError(t, os.Mkdir(s.path(), 0o700))
	s.save(nil)
	s.save(nil)
	assert.Equal(t, 1, strings.Count(log.String(), "can't be saved"))
	require.NoError(t, os.Remove(s.path()))
	s.save(nil)
	entries, err := os.ReadDir(s.dir)
	require.NoError(t, err)
	require.Len(t, entries, 1)
	assert.Equal(t, podsFileName, entries[0].Name())
}

func FuzzReadPods(f *testing.F) {
	f.Add(podsV1)
	f.Fuzz(func(t *testing.T, text string) {
		pods, err := readPods(strings.NewReader(text), "one")
		require.True(t, err == nil || pods == nil)
		for _, pod := range pods {
			require.NotEmpty(t, pod.Namespace, "it would be served with the key of the whole install")
		}
	})
}
