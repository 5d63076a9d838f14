package chart

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"gameserver.relay/relay/test/rig"
)

// kubeconfig names a port on which nothing listens, since the test has a network namespace of its own.
const kubeconfig = `
clusters: [{name: none, cluster: {server: "https://127.0.0.1:1"}}]
contexts: [{name: none, context: {cluster: none}}]
current-context: none
`

func (m manifest) config(t *testing.T) string {
	return as[corev1.ConfigMap](t, m.find(t, "ConfigMap", "relay-controller")).Data["relay.yaml"]
}

// The binary refuses a flag or a key that it doesn't know, so starting is the test.
func TestBinaryAcceptsWhatIsRendered(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	eachExample(t, func(t *testing.T, values string) {
		m, dir := render(t, values), t.TempDir()
		for name, text := range map[string]string{"relay.yaml": m.config(t), "kubeconfig": kubeconfig, "key": rig.Key} {
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		}
		local := func(component string) []string {
			// Certificates need a cluster, so the end-to-end test has those flags.
			args := slices.DeleteFunc(m.args(t, component), func(arg string) bool {
				return strings.HasPrefix(arg, "--xds-tls-dir=") || strings.HasPrefix(arg, "--xds-issue-for=")
			})
			for i, arg := range args {
				args[i] = strings.NewReplacer("/etc/relay/config", dir, "/etc/relay/sidecar", dir, "/var/lib/relay", dir, "$(PEER_IP)", "127.0.0.1", "$(NODE_NAME)", "one").Replace(arg)
			}
			if component == "controller" && !slices.Contains(args, "--xds-plaintext") {
				args = append(args, "--xds-listen=127.0.0.1:18000")
			}
			return args
		}
		rig.Start(t, append(local("controller"), "--kubeconfig", filepath.Join(dir, "kubeconfig"))...)
		rig.Start(t, append(local("edge"), "--drain-delay=0s")...)
		if strings.Contains(m.config(t), "agents: true") {
			rig.Start(t, append(local("agent"), "--drain-delay=0s", "--state-dir="+t.TempDir())...)
		}
	})
}
