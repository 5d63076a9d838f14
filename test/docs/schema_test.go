package docs

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark/ast"
	"go.yaml.in/yaml/v3"

	"gameserver.relay/relay/internal/cli"
	"gameserver.relay/relay/internal/config"
	"gameserver.relay/relay/test/rig"
)

const schemaFile = "deploy/relay.schema.json"

func relay(args ...string) (string, error) {
	var stdout, stderr strings.Builder
	if cli.Main(args, cli.Env{Stdout: &stdout, Stderr: &stderr, LookupEnv: func(string) (string, bool) { return "", false }}) != 0 {
		return "", errors.New(stderr.String())
	}
	return stdout.String(), nil
}

// validators returns a function that checks a file with the JSON schema, as an editor
// does, and with the relay's own parser.
func validators(t *testing.T) func(file string, args ...string) (editor, parser error) {
	schema := rig.Must(jsonschema.NewCompiler().Compile(rig.Path(schemaFile)))(t)
	return func(file string, args ...string) (editor, parser error) {
		var tree any
		require.NoError(t, yaml.Unmarshal([]byte(file), &tree), file)
		_, parser = relay(append([]string{"config", "validate", "--skip-certificates", "--skip-ticket-keys", rig.TempFile(t, file)}, args...)...)
		return schema.Validate(tree), parser
	}
}

func TestCommittedSchemaIsCurrent(t *testing.T) {
	if rig.Must(relay("config", "schema"))(t) != rig.ReadFile(t, rig.Path(schemaFile)) {
		t.Error("it is out of date: go run ./cmd/relay config schema > " + schemaFile)
	}
}

var (
	configKey = regexp.MustCompile(`(?m)^(routes|pools|clusters|filters):`)
	chartKey  = regexp.MustCompile(`(?m)^(edge|controller|image|sources|apiVersion):|[a-z][A-Z]\w*:`)
	modeline  = regexp.MustCompile(`^# yaml-language-server: \$schema=(.*relay\.schema\.json)\n`)
)

func TestExamplesAndSamplesPassBoth(t *testing.T) {
	samples := map[string]string{}
	for _, path := range rig.Must(filepath.Glob(rig.Path("deploy/examples/*.yaml")))(t) {
		file := rig.ReadFile(t, path)
		if link := modeline.FindStringSubmatch(file); link != nil {
			assert.Equal(t, rig.Path(schemaFile), filepath.Join(filepath.Dir(path), link[1]))
			samples[filepath.Base(path)] = file
		}
	}
	require.Contains(t, samples, "relay.yaml")
	require.Contains(t, samples, "quilkin.yaml")
	for _, p := range allPages(t) {
		for i, block := range find[*ast.FencedCodeBlock](p.root) {
			if file := string(block.Lines().Value(p.source)); configKey.MatchString(file) && !chartKey.MatchString(file) {
				samples[fmt.Sprint(p.name, ", block ", i+1)] = file
			}
		}
	}
	require.Contains(t, samples, "docs/pools.md, block 1")

	validate := validators(t)
	for name, file := range samples {
		var flags []string
		if strings.Contains(file, "pools:") && !strings.Contains(file, " ports:") { // it shows one key
			flags = []string{"--", "--ports=20000-20999"}
		}
		editor, parser := validate(file, flags...)
		assert.NoError(t, editor, name)
		assert.NoError(t, parser, name)
	}
}

func TestEveryKindOfFilePassesBoth(t *testing.T) {
	validate := validators(t)
	for _, file := range []string{
		`{"$schema": "relay.schema.json", "version": 1, "routes": []}`,
		"{port: 9000, key-file: /key, busy-poll: 200us}",
		"{xds: 'c:18000', busy-poll: true, offload: off, deny: 192.0.2.0/24, reserved-ports: [1-9, 20]}",
		"{x-a: &a {protocol: tcp, to: [a:1, b:1]}, routes: [{<<: *a, listen: '[::]:1', balance: hash, max-connection-age: 1h30m, packet-rate: off}]}",
		"{leader-elect: false, pools: {a: {ports: 1, options: {fixed: true, ports: [game, 7777]}, service: {labels: {a: 1}}}}}",
		"{clusters: [{locality: {region: a}, endpoints: [{address: 'a:1', metadata: {mine: [1]}}]}], filters: [" +
			"{name: quilkin.filters.load_balancer.v1alpha1.LoadBalancer, config: null}, " +
			"{name: quilkin.filters.local_rate_limit.v1alpha1.LocalRateLimit, config: {max_packets: 5}}]}",
	} {
		editor, parser := validate(file)
		assert.NoError(t, editor, file)
		assert.NoError(t, parser, file)
	}
}

func TestMistakesFailBoth(t *testing.T) {
	validate := validators(t)
	const endpoint = "clusters: [{endpoints: [{address: 'a:1'}]}]\n"
	for _, file := range []string{
		"- udp/1=h:1", "version: 2", "rutes: []", "routes:", "routes: udp/1=h:1", "forward: udp/1=h:1",
		"idleTimeout: 5s", "idle-timeout: 60", "idle-timeout: [5s]", "workers: 2000", "workers: 1.5",
		"offload: always", "log-level: loud", "server-metrics: maybe", "ping-port: 65536", "deny: {a: b}",
		"{routes: [], leader-elect: true}", "{key-file: k, pools: {}}",
		"routes: [7777]", "routes: [sctp/1=h:1]", "routes: [udp/1=h]",
		"routes: [{protocol: udp, listen: 1}]", "routes: [{protocol: udp, listen: 0, to: 'h:1'}]",
		"routes: [{protocol: udp, listen: 1, to: h}]", "routes: [{protocol: udp, listen: 1, to: 'h:1', balance: random}]",
		"routes: [{protocol: udp, listen: 1, to: 'h:1', token: YWJj}]",
		"pools: [{ports: 1}]", "pools: {EU: {ports: 1}}", "pools: {a: {ports: 1..9}}", "pools: {a: {ports: 1, protocols: [udp]}}",
		"pools: {a: {ports: 1, options: {fixd: true}}}", "pools: {a: {ports: 1, options: {forward-when: ready}}}",
		"pools: {a: {ports: 1, options: {shared: b}}}", "pools: {a: {ports: 1, namespaces: [b]}}",
		"pools: {a: {ports: 1, service: {trafficPolicy: Local}}}", "pools: {a: {ports: 1, service: {ip-families: [v4]}}}",
		"pools: {a: {ports: 1, dedicated: {max-ports: 1}}}",
		endpoint + "routes: []", "clusters: [{endpoints: [{addr: 'a:1'}]}]",
		"clusters: [{endpoints: [{address: 'a:1', metadata: {quilkin.dev: {token: YWJj}}}]}]",
		endpoint + "filters: [{name: quilkin.filters.debug.v1alpha1.Debug}]",
		endpoint + "filters: [{name: quilkin.filters.capture.v1alpha1.Capture, config: {regex: {pattern: a}}}]",
		endpoint + "filters: [{name: quilkin.filters.load_balancer.v1alpha1.LoadBalancer, config: {policy: BEST}}]",
	} {
		editor, parser := validate(file)
		assert.Error(t, editor, file)
		assert.Error(t, parser, file)
	}
}

// The parser lists the keys that it knows when it meets one that it doesn't.
func TestSchemaHasTheParsersKeys(t *testing.T) {
	known := func(c config.Command, file string) []string {
		_, err := relay("config", "validate", "--for", c.String(), rig.TempFile(t, file))
		require.Error(t, err)
		_, keys, _ := strings.Cut(strings.TrimSpace(err.Error()), "the keys here are ")
		return strings.Split(keys, ", ")
	}
	for _, c := range config.Commands {
		assert.Equal(t, known(c, "zz: 1"), definition(t, c.String()).keys())
	}
	for file, want := range map[string]schemaNode{
		"routes: [{zz: 1}]":                routeSchema(t),
		"pools: {a: {zz: 1}}":              poolSchema(t),
		"pools: {a: {service: {zz: 1}}}":   poolSchema(t).at("properties", "service"),
		"pools: {a: {dedicated: {zz: 1}}}": poolSchema(t).at("properties", "dedicated"),
		"{clusters: [], zz: 1}":            definition(t, "quilkin"),
	} {
		assert.Equal(t, known(config.Serve, file), want.keys(), file)
	}
}
