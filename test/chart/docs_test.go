package chart

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"gameserver.relay/relay/test/promql"
	"gameserver.relay/relay/test/rig"
)

// documented maps each value in docs/values.md to its Default column, or to "" if
// that has no literal for it. A heading gives its rows' prefixes, and in a row
// `a.b`, `.c` means a.b and a.c.
func documented(t *testing.T) map[string]string {
	const code = "`([^`]+)`"
	values, prefixes := map[string]string{}, []string{""}
	for line := range strings.Lines(rig.ReadFile(t, rig.Path("docs/values.md"))) {
		if strings.HasPrefix(line, "#") {
			if prefixes = promql.Find(code, line); prefixes == nil {
				prefixes = []string{""}
			}
		}
		if !strings.HasPrefix(line, "| `") {
			continue
		}
		cells := strings.Split(line, "|")
		names, defaults := promql.Find(code, cells[1]), strings.Split(strings.TrimSpace(cells[2]), ", ")
		for i, name := range names {
			if name[0] == '.' {
				name = names[0][:strings.LastIndex(names[0], ".")] + name
			}
			var literal string
			if len(defaults) == len(names) {
				literal = strings.Join(promql.Find("^"+code+"$", defaults[i]), "")
			}
			for _, prefix := range prefixes {
				values[strings.TrimPrefix(prefix+"."+name, ".")] = literal
			}
		}
	}
	return values
}

// schemaPaths lists every value that the schema allows, and whether it has none within it.
func schemaPaths(t *testing.T) map[string]bool {
	var root object
	require.NoError(t, json.Unmarshal([]byte(rig.ReadFile(t, chart+"/values.schema.json")), &root))
	entries := map[string]string{"pools": "POOL", "prometheusRule.alerts": "ALERT"}
	paths := map[string]bool{}
	var walk func(path string, schema object)
	walk = func(path string, schema object) {
		if ref, ok := schema["$ref"].(string); ok {
			schema = root
			for _, step := range strings.Split(ref, "/")[1:] {
				schema = schema[step].(object)
			}
		}
		inner, _ := schema["properties"].(object)
		if name, ok := entries[path]; ok {
			inner = object{name: schema["additionalProperties"]}
		}
		paths[path] = inner == nil
		for name, s := range inner {
			walk(strings.TrimPrefix(path+"."+name, "."), s.(object))
		}
	}
	walk("", root)
	delete(paths, "global") // Helm's own
	return paths
}

func TestEveryValueIsDocumented(t *testing.T) {
	docs, schema := documented(t), schemaPaths(t)
	for name := range docs {
		assert.Contains(t, slices.Sorted(maps.Keys(schema)), name, "docs/values.md has a value that the schema lacks")
	}
	for path, leaf := range schema {
		covers := func(name string) bool { return strings.HasPrefix(path+".", name+".") }
		assert.True(t, !leaf || slices.ContainsFunc(slices.Collect(maps.Keys(docs)), covers), "docs/values.md lacks %s", path)
	}
}

// Helm holds values.yaml to the schema, so this is all that is left to differ.
func TestDocumentedDefaultsAreTheCharts(t *testing.T) {
	var values object
	require.NoError(t, yaml.Unmarshal([]byte(rig.ReadFile(t, chart+"/values.yaml")), &values))
	compared := 0
	for name, literal := range documented(t) {
		value, found, _ := unstructured.NestedFieldNoCopy(values, strings.Split(name, ".")...)
		if found && literal != "" {
			assert.Equal(t, strings.Trim(string(rig.Must(json.Marshal(value))(t)), `"`), literal, name)
			compared++
		}
	}
	assert.Greater(t, compared, 40)
}
