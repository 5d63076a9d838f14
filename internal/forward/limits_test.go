package forward

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// The sysctls are the whole machine's, so the test changes what is wanted and not what is allowed.
func TestSmallBuffersAreWarnedOf(t *testing.T) {
	var out strings.Builder
	log := slog.New(slog.NewTextHandler(&out, nil))
	warnOfBuffers(log, 1<<16)
	assert.Empty(t, out.String())
	warnOfBuffers(log, 1<<29)
	assert.Contains(t, out.String(), "sysctl -w net.core.rmem_max=536870912")
	assert.Contains(t, out.String(), "sysctl -w net.core.wmem_max=536870912")
}
