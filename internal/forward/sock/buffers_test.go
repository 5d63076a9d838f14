package sock

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBufferLimitsAreTheHostsOwn(t *testing.T) {
	sysctl := func(name string) int {
		text, err := os.ReadFile("/proc/sys/net/core/" + name)
		require.NoError(t, err)
		n, err := strconv.Atoi(strings.TrimSpace(string(text)))
		require.NoError(t, err)
		return n
	}
	const huge, small = 1 << 29, 1 << 16
	receive, send := BufferLimits(huge)
	assert.Equal(t, []int{min(sysctl("rmem_max"), huge), min(sysctl("wmem_max"), huge)}, []int{receive, send})
	receive, send = BufferLimits(small)
	assert.Equal(t, []int{small, small}, []int{receive, send})
}
