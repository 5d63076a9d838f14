package blackbox

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/test/rig"
)

func TestIperfRunsThroughOneRoute(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	iperf := rig.Need(t, "iperf3")
	rig.Serve(t, "--forward", "tcpudp/20000="+backend)
	for _, mode := range []string{"-b 200M", "-b 200M -R", "-u -b 2M -l 1200", "-u -b 2M -l 1200 -R"} {
		ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
		server := exec.CommandContext(ctx, iperf, "--server", "--one-off", "-B", "127.0.0.1", "-p", "7000")
		require.NoError(t, server.Start())
		rig.Eventually(t, "iperf3 to listen", func() bool {
			return strings.Contains(string(rig.Must(os.ReadFile("/proc/net/tcp"))(t)), ":1B58 00000000:0000 0A")
		})
		out, err := exec.CommandContext(ctx, iperf, strings.Fields("-c 127.0.0.1 -p 20000 -t 1 --json "+mode)...).Output()
		require.NoError(t, err, "%s: %s", mode, out)
		require.NoError(t, server.Wait())
		cancel()

		var result struct {
			End struct {
				Received struct {
					Bytes int
					Lost  int `json:"lost_packets"`
				} `json:"sum_received"`
			}
		}
		require.NoError(t, json.Unmarshal(out, &result))
		assert.Greater(t, result.End.Received.Bytes, 100_000, mode)
		assert.Zero(t, result.End.Received.Lost, mode)
	}
}
