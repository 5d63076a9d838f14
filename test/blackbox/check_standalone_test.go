package blackbox

import (
	"encoding/json"
	"fmt"
	"os"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/tool/check"
	"gameserver.relay/relay/test/rig"
)

// checkRoute runs `relay check` where there is no kubeconfig, and returns its output and exit status.
func checkRoute(t *testing.T, args ...string) (string, int) {
	t.Helper()
	cmd := rig.Command(t.Context(), append([]string{"check"}, args...)...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "KUBECONFIG=" + os.DevNull}
	out, _ := cmd.Output()
	return string(out), cmd.ProcessState.ExitCode()
}

func TestCheckOfAStandaloneEdge(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	out, status := checkRoute(t, "20000")
	assert.Equal(t, 1, status)
	assert.Regexp(t, "failed +edge is ready +no relay listens on 127.0.0.1:8000", out)

	startStandIns(t, 1)
	answerUDP(t, 7001, func(request string) string {
		if request[0] != 0xff {
			return ""
		}
		return sourceServer("b", new(atomic.Bool))(request)
	})
	rig.ListenUDP(t, "0.0.0.0:20002")
	onArrival(t, "udp dport 20009 drop")
	config := rig.TempFile(t, rig.RoutesFile(
		"{name: arena, protocol: tcpudp, listen: 20000, to: '127.0.0.1:7000'}",
		"{protocol: udp, listen: 20001, to: ['127.0.0.1:7001', '127.0.0.1:7009'], health-check: a2s}",
		"udp/20002=127.0.0.1:7000",
		"{protocol: udp, listen: 20003, to: '127.0.0.1:7000', drain: true}",
		"{protocol: tcp, listen: 20004, to: '127.0.0.1:7009', health-check: tcp}",
		"tcp/20005=127.0.0.1:7008",
		"udp/20006=127.0.0.1:7001",
		"{protocol: udp, listen: 20007, to: '127.0.0.1:7000', deny: 127.0.0.1}",
		"{name: web, protocol: tcp, listen: 20008, to: '127.0.0.1:7000', names: play.example.com/game1}",
		"udp/20009=127.0.0.1:7000",
		"{protocol: udp, listen: 20010, to: '127.0.0.1:7000', tokens: [YWJj]}",
	))
	relay := rig.StartAt(t, "127.0.0.1:8000", "serve", "--config", config).WaitReady()
	relay.WaitMetric(0, "relay_checked_backends", "unknown")
	for _, c := range []struct {
		args         []string
		status       int
		stage, words string
	}{
		{[]string{"arena"}, 0, "", "tcp/127.0.0.1:20000: answered in"},
		{[]string{"udp/20001"}, 0, "", "127.0.0.1:7009 has been dead since"},
		{[]string{"web", "--admin", relay.Admin()}, 0, "", "answered in"},
		{[]string{"nothing"}, 1, "route listens", "no route with that name or port"},
		{[]string{"20002"}, 1, "route listens", "address already in use"},
		{[]string{"20003"}, 1, "backends are alive", "every backend is draining"},
		{[]string{"20004"}, 1, "backends are alive", "nothing listens on the port"},
		{[]string{"127.0.0.1:7008", "--admin", relay.Admin()}, 1, "traffic passes", "1 as connect_refused"},
		{[]string{"20006", "--timeout", "300ms"}, 2, "traffic passes", "the game was silent"},
		{[]string{"20007", "--timeout", "1500ms"}, 2, "traffic passes", "during the check the edge dropped 3 as denied"},
		{[]string{"20009", "--timeout", "300ms"}, 1, "traffic passes", "the edge didn't see it"},
		{[]string{"20010"}, 2, "traffic passes", "its tokens are secret"},
		{[]string{"20010", "--payload", "00616263"}, 0, "", "answered in"},
	} {
		out, status := checkRoute(t, append(c.args, "-o", "json")...)
		var report check.Report
		require.NoError(t, json.Unmarshal([]byte(out), &report), "%s: %s", c.args, out)
		assert.Equal(t, []any{c.status, c.stage}, []any{status, report.Stage}, out)
		assert.Contains(t, fmt.Sprint(report), c.words)
	}
	out, _ = checkRoute(t, "20001")
	assert.Regexp(t, `(?s)^ok +edge is ready.*\nok +route listens +udp/20001\ndegraded backends are alive +1 alive, 1 dead\n.*\nok +traffic passes.*\nok +drops +none\n`, out)
	t.Log(out)
}
