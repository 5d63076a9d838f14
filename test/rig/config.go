package rig

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// Configured is a relay with a config file.
type Configured struct {
	*Relay
	Path string
}

// RoutesFile is a config file with the given routes.
func RoutesFile(routes ...string) string {
	if len(routes) == 0 {
		return "routes: []\n"
	}
	return "routes:\n  - " + strings.Join(routes, "\n  - ") + "\n"
}

// WriteFile replaces a file in one step.
func WriteFile(t *testing.T, path, content string) {
	t.Helper()
	require.NoError(t, os.WriteFile(path+".new", []byte(content), 0o600))
	require.NoError(t, os.Rename(path+".new", path))
}

// ReadFile returns a file's content.
func ReadFile(t *testing.T, path string) string {
	t.Helper()
	return string(Must(os.ReadFile(path))(t))
}

// TempFile returns the path of a new file.
func TempFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "relay.yaml")
	WriteFile(t, path, content)
	return path
}

// ServeFile runs `relay serve` with a config file that has the given content.
func ServeFile(t *testing.T, content string, args ...string) Configured {
	t.Helper()
	path := TempFile(t, content)
	return Configured{Serve(t, append(args, "--config", path)...), path}
}

// SetRoutes rewrites the file, sends SIGHUP, and waits for the reload and its lines in the log.
func (c Configured) SetRoutes(routes ...string) {
	c.t.Helper()
	c.SetFile(RoutesFile(routes...))
}

// SetFile is SetRoutes for the whole file.
func (c Configured) SetFile(content string) {
	c.t.Helper()
	counted := func() int { return c.Metric("relay_config_reloads_total", "success") }
	logged := func() int { return strings.Count(c.Log(), "config reloaded") }
	before := counted()
	WriteFile(c.t, c.Path, content)
	c.Signal(syscall.SIGHUP)
	Eventually(c.t, "the reload", func() bool { return counted() > before && logged() > before })
}
