package discovery

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestJSONLimits(t *testing.T) {
	decode := func(text string) error { return DecodeJSON(text, 100, new(any), "JSON") }
	assert.NoError(t, decode(nested(maxDepth)))
	assert.NoError(t, decode("["+strings.Repeat("[],", 30)+"[]]"))
	assert.NoError(t, decode(`"`+nested(49)+`"`))
	assert.EqualError(t, decode(nested(maxDepth+1)), "it is nested more than 16 deep")
	assert.EqualError(t, decode(`"`+nested(49)+` "`), "it is longer than 100 bytes")
}

func depthOf(value any) (depth int) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			depth = max(depth, depthOf(item))
		}
	case map[string]any:
		for _, item := range value {
			depth = max(depth, depthOf(item))
		}
	default:
		return 0
	}
	return depth + 1
}

func FuzzDecodeJSON(f *testing.F) {
	for _, text := range []string{`{"a":[1,"]"]}`, nested(maxDepth + 1), "[1e999," + nested(maxDepth) + "]", "[\x1b", `[1,]`} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var raw json.RawMessage
		if err := DecodeJSON(text, 1000, &raw, "JSON"); err != nil {
			require.NotRegexp(t, `[[:cntrl:]]`, err.Error())
			return
		}
		var value any
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		require.NoError(t, decoder.Decode(&value))
		require.LessOrEqual(t, depthOf(value), maxDepth)
	})
}
