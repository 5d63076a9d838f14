package controller

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

func FuzzTokensOf(f *testing.F) {
	for _, text := range []string{"", "YWJj", " YWJj , YWJj,,eHl6", "YQ==,!,YWJj", strings.Repeat("YWJj,", maxTokensLength/5+1)} {
		f.Add(text, []byte("abc"))
	}
	f.Fuzz(func(t *testing.T, text string, good []byte) {
		if len(good) == 0 || len(good) > route.MaxTokenSize {
			return
		}
		s := &discovery.Server{Phase: discovery.Allocated, Tokens: base64.StdEncoding.EncodeToString(good) + "," + text}
		tokens, trouble := tokensOf(s, len(good))
		require.Contains(t, tokens, string(good), "whatever follows it")
		require.Equal(t, slices.Compact(slices.Sorted(slices.Values(tokens))), tokens)
		for _, token := range tokens {
			require.Len(t, token, len(good))
		}
		if trouble != nil {
			require.Regexp(t, `^annotation \S+: (it is longer than|a token (is not base64$|has \d+ bytes))[a-z\d ,']*$`, trouble.Error(), "it quotes nothing")
		}

		s.Phase = discovery.Waiting
		tokens, _ = tokensOf(s, len(good))
		require.Empty(t, tokens)
	})
}

func FuzzExpand(f *testing.F) {
	for _, template := range []string{"{name}.{namespace}.Example.com.", "/game{id}/", "r<id>.example.com/{name}", "{other}", "/"} {
		f.Add(template, "games", "arena-7")
	}
	f.Fuzz(func(t *testing.T, template, namespace, server string) {
		name, err := expand(template, discovery.Key{Namespace: namespace, Name: server})
		if err != nil {
			return
		}
		// Two spellings of one name would let two servers have it.
		again, err := route.ParseName(name)
		require.NoError(t, err)
		require.Equal(t, name, again)
		require.False(t, strings.ContainsAny(name, "{}<>"), name)
	})
}

func TestTemplateMustTellServersApart(t *testing.T) {
	for _, template := range []string{"", "{name}.example.com", "/game{id}", "example.com/{namespace}/{name}"} {
		assert.NoError(t, checkTemplate(template), template)
	}
	for _, template := range []string{"example.com", "{namespace}.example.com", "{name}.{fleet}", "{name}:443"} {
		assert.Error(t, checkTemplate(template), template)
	}
}
