package spec

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// spellings has a clean value of each option, and then others that mean the same.
var spellings = map[string][]string{
	"ports":               {"game,27015/tcp", "game, 27015/TCP,", "game\r\n27015 / tcp\r\n", "game,\n27015/tcp,\n"},
	"public-port":         {"20001,20002", "20001 , 20002,", "20001\n20002"},
	"forward-when":        {"allocated", "Allocated"},
	"ip-family":           {"IPv4", "ipv4", "IPV4"},
	"isolated":            {"true", "True"},
	"fixed":               {"true", "TRUE"},
	"agent":               {"true", "True"},
	"same-port":           {"true", "True"},
	"retention":           {"1h30m", "1H30M"},
	"shared":              {"lobby"},
	"dedicated":           {"true", "True"},
	"service-class":       {"example.com/lb"},
	"service-labels":      {`{"a":"b"}`, "{\r\n  \"a\": \"b\"\r\n}"},
	"service-annotations": {`{"a":"b"}`},
	"on-address-loss":     {"Deallocate", "deallocate"},
	"allow":               {"192.0.2.0/24,2001:db8::/32", "192.0.2.0/24, 2001:DB8::/32,", "192.0.2.0/24\r\n2001:db8::/32"},
	"deny":                {"192.0.2.1", "192.0.2.1,"},
	"max-server-sessions": {"off", "Off"},
	"session-rate":        {"100"},
	"packet-rate":         {"100"},
	"proxy-protocol":      {"v2-every", "V2-Every"},
	"sidecar":             {"true", "True"},
	"tls-alpn":            {"h2,http/1.1", "H2, http/1.1"},
	"tls-secret":          {"rsa,ecdsa", "rsa, ecdsa,", "rsa\r\necdsa\r\n"},
	"balance":             {"least-sessions", "Least-Sessions"},
	"max-connection-age":  {"1h", "1H"},
	"tcp-path":            {"kernel", "Kernel"},
	"outbound":            {"192.0.2.0/24,2001:db8::/32", "2001:DB8::/32, 192.0.2.0/24,", "192.0.2.0/24\r\n2001:db8::/32"},
	"outbound-rate":       {"10"},
	"health-check":        {"a2s", "A2S"},
	"health-port":         {"27016"},
	"health-send":         {"Ping", "hex:50696e67", "HEX:50 69 6E 67"},
	"health-expect":       {"I am well"},
	"health-interval":     {"10s", "10S"},
	"health-timeout":      {"500ms", "0.5s"},
	"health-rise":         {"1"},
	"health-fall":         {"100"},
}

func TestOptionsAsPeopleTypeThem(t *testing.T) {
	for _, name := range OptionNames() {
		require.Contains(t, spellings, name)
		var want Options
		require.NoError(t, want.Set(name, spellings[name][0]))
		require.NotZero(t, want, name)
		for _, value := range spellings[name] {
			for _, typed := range []string{value, " " + value + "\t", value + "\n", value + "\r\n"} {
				var got Options
				assert.NoError(t, got.Set(name, typed), "%s: %q", name, typed)
				assert.Equal(t, want, got, "%s: %q", name, typed)
			}
		}
	}
}

func TestBadOptionNamesItselfAndTheCause(t *testing.T) {
	refusal := func(name, value string) error {
		_, err := new(Pool).OptionsOf(&discovery.Server{Options: map[string]string{name: value}}, discovery.Pod{})
		return err
	}
	for _, name := range OptionNames() {
		assert.EqualError(t, refusal(name, strings.Repeat("1", 4097)), "annotation gameserver.relay/"+name+": the value is longer than 4096 bytes")
		if err := refusal(name, "\x1b[2J"); assert.Error(t, err, name) {
			assert.NotContains(t, err.Error(), "\x1b")
		}
	}
	for _, c := range [][3]string{
		{"Ports", "game", "unknown option"},
		{"ports", "game rcon", `"game rcon" is not a port's name or number`},
		{"ports", strings.Repeat("a,", 257), "more than 256 items"},
		{"public-port", ",", "the list is empty"},
		{"retention", "7d", "from 1s to 8760h"},
		{"retention", "1M", "minutes or months"},
		{"isolated", "yes", "not one of false, true"},
		{"service-labels", `{"a":"b",}`, "at byte 10: want a JSON object"},
		{"service-labels", `{"a":1}`, "want a JSON object of strings"},
		{"service-annotations", strings.Repeat(`{"a":`, 800), "unexpected end of JSON input"},
	} {
		err := refusal(c[0], c[1])
		assert.ErrorContains(t, err, "annotation gameserver.relay/"+c[0]+": ")
		assert.ErrorContains(t, err, c[2])
	}
}

func TestMultiplexedPoolTakesAnySpellingOfFalse(t *testing.T) {
	pool := &Pool{Classifier: Classifier{Kind: route.ByToken}, Protocols: []route.Protocol{route.UDP}}
	s := &discovery.Server{Ports: declared, Options: map[string]string{"fixed": "False\n"}}
	pod := discovery.Pod{IPs: []netip.Addr{netip.MustParseAddr("10.0.0.1")}}
	_, err := pool.MultiplexedPort(s, pod, &Options{})
	assert.NoError(t, err)
	s.Options["fixed"] = "True\n"
	_, err = pool.MultiplexedPort(s, pod, &Options{})
	assert.ErrorContains(t, err, "has no ports to give")
}
