package blackbox

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/test/rig"
)

func TestAdminShowsWhatWasForwarded(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	udp, player := rig.ListenUDP(t, backend), rig.Player(t)
	relay := rig.ServeFile(t, rig.RoutesFile(`{name: "<b>\"lobby\"\n", protocol: TCPUDP, listen: "127.0.0.1:20000", to: "`+backend+`"}`), "--log-format", "json")
	status, _ := relay.Get("/livez")
	assert.Equal(t, http.StatusOK, status)
	_, idleMetrics := relay.Get("/metrics")
	idleLog := relay.Log()

	for range 100 {
		player.RoundTrip(endpoint, udp, "12345")
	}
	player.Send(endpoint, "123")
	playerConn, serverConn := rig.ListenTCP(t, backend).Connect(public)
	playerConn.Exchange(serverConn, "1234567")
	serverConn.Send("1")

	relay.WaitMetric(101, "relay_packets_total", "to_server")
	relay.WaitMetric(100, "relay_packets_total", "to_player")
	relay.WaitMetric(503, "relay_bytes_total", "udp", "to_server")
	relay.WaitMetric(500, "relay_bytes_total", "udp", "to_player")
	relay.WaitMetric(7, "relay_bytes_total", "tcp", "to_server")
	relay.WaitMetric(8, "relay_bytes_total", "tcp", "to_player")
	relay.WaitMetric(1, "relay_sessions", "udp")
	relay.WaitMetric(1, "relay_sessions", "tcp")
	relay.WaitMetric(0, "relay_drops_total")

	_, routes := relay.Get("/routes")
	const rest = `"name": "<b>\"lobby\"", "address": "127.0.0.1", "port": 20000, "backends": ["127.0.0.1:7000"], "state": "open", "static": true, "sessions": 1}`
	assert.JSONEq(t, `{"routes": [
		{"protocol": "udp", "path": "userspace", "packets": {"to_server": 101, "to_player": 100}, "bytes": {"to_server": 503, "to_player": 500}, `+rest+`,
		{"protocol": "tcp", "path": "splice", "packets": {"to_server": 0, "to_player": 0}, "bytes": {"to_server": 7, "to_player": 8}, `+rest+`]}`, routes)

	assert.Equal(t, idleLog, relay.Log(), "traffic logs nothing")
	for line := range strings.Lines(idleLog) {
		assert.True(t, json.Valid([]byte(line)), line)
	}

	relay.SetRoutes("udp/20000-20099=127.0.0.1:7000-7099")
	_, metrics := relay.Get("/metrics")
	assert.Equal(t, strings.Count(idleMetrics, "\nrelay_"), strings.Count(metrics, "\nrelay_"), "the series are a fixed set")
	assert.Empty(t, rig.Must(promlint.New(strings.NewReader(metrics)).Lint())(t))
}

func TestDemo(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	defer cancel()
	cmd := rig.Command(ctx, "demo", "--duration", "2500ms")
	cmd.Dir = t.TempDir()
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Regexp(t, `game-3 +127\.0\.0\.1:\d+ `, string(out))
	assert.Regexp(t, `2s  UDP p50 +\d+ µs .* TCP p50 +\d+ µs`, string(out))
	assert.Regexp(t, `[1-9]\d+ UDP and [1-9]\d+ TCP round trips, 0 lost`, string(out))
}
