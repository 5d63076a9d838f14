//go:build e2e

package e2e

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gameserver.relay/relay/test/rig"
	"gameserver.relay/relay/test/teeworlds"
)

const (
	teeworldsExample = "deploy/examples/teeworlds/"
	teeworldsImage   = "relay.test/teeworlds:e2e"
	teeworldsPod     = "teeworlds-listed-0"
)

// This is the example's listed.yaml. The client is told only where the master is.
func TestTeeworldsIsListedAndJoined(t *testing.T) {
	needNodes(t, "e2e-agent")
	masterIP, playerIP := ipv4.newSource(t), ipv4.newSource(t)
	var master *teeworlds.Master
	require.NoError(t, asPlayer(func() (err error) {
		master, err = teeworlds.StartMaster(masterIP)
		return err
	}))
	t.Cleanup(func() { assert.NoError(t, master.Close()) })

	r := newDefaultRelease(t, "privileged")
	r.restrictGames(t)
	public := r.makePublic(t, "node-2")
	r.flags = append(r.flags, "--values", rig.Path(teeworldsExample+"listed-values.yaml"))
	r.upgrade(t, "controller.replicas=1", "agent.drainDelay=2s", "edge.idleTimeout=20s",
		"pools.default.publicAddresses={"+public+"}", "pools.default.options.outbound={"+masterIP.String()+"/32}")
	r.startTeeworlds(t, masterIP)

	r.waitTeeworldsLog(t, `server registered`)
	pod := rig.Must(r.CoreV1().Pods(r.games).Get(ctx, teeworldsPod, metav1.GetOptions{}))(t)
	endpoint := rig.Must(netip.ParseAddrPort(pod.Annotations["gameserver.relay/endpoint"]))(t)
	require.Equal(t, public, endpoint.Addr().String())
	listed := []teeworlds.Server{{Address: endpoint, ClaimedPort: endpoint.Port()}}
	require.Equal(t, listed, master.Servers())

	joinFirstListed := startTeeworldsClient(t, playerIP, masterIP)
	eventually(t, "the client to join from its list", func(t *assert.CollectT) {
		joinFirstListed(t)
		require.Contains(t, r.teeworldsLog(), "player is ready")
	})
	logged := r.waitTeeworldsLog(t, `player has entered the game. ClientID=0 addr=(\S+)`)[1]
	r.waitTeeworldsLog(t, `team_join player='0:alice'`)
	t.Logf("the master lists %s, and the game logged the player as %s", endpoint, logged)

	assert.Equal(t, playerIP, rig.Addr(logged).Addr())
	socket := exec.Command("nsenter", "--net="+variable(t, "E2E_PLAYER_NETNS"), "ss", "--udp", "--all", "--processes", "src", logged)
	assert.Contains(t, string(rig.Must(socket.Output())(t)), `"teeworlds"`)

	// The match and the heartbeats go on under the next agent.
	old := r.agent(t)
	r.kubectl(t, "--namespace", r.namespace, "delete", "pod", old.Name, "--wait=false")
	r.waitReplaced(t, old, 1)
	passed := master.Passed()
	eventually(t, "another heartbeat", func(t *assert.CollectT) { require.Greater(t, master.Passed(), passed) })
	assert.NotContains(t, r.teeworldsLog(), "client dropped")
	assert.Equal(t, listed, master.Servers())
}

// makePublic gives a node the label by which the example places its edges, and returns its IPv4 address.
func (r *release) makePublic(t *testing.T, node string) string {
	r.kubectl(t, "label", "--overwrite", "node", node, "example.com/public=true")
	t.Cleanup(func() { r.kubectl(t, "label", "node", node, "example.com/public-") })
	return rig.Must(r.CoreV1().Nodes().Get(ctx, node, metav1.GetOptions{}))(t).Status.Addresses[0].Address
}

// startTeeworlds makes the example's image from the installed package, and runs it on a node that has no edge.
// The game looks for its masters by name. The image asks no DNS server, and the first name is our master's.
func (r *release) startTeeworlds(t *testing.T, master netip.Addr) {
	const maps = "/usr/share/games/teeworlds/data/maps"
	root, tarball := t.TempDir(), filepath.Join(t.TempDir(), "image.tar")
	require.NoError(t, os.CopyFS(root+"/srv", os.DirFS(rig.Path(teeworldsExample))))
	require.NoError(t, os.CopyFS(root+maps, os.DirFS(maps)))
	for _, folder := range []string{"/etc", maps + "/../mapres"} { // the game knows its data by the second
		require.NoError(t, os.Mkdir(root+folder, 0o755))
	}
	rig.WriteFile(t, root+"/etc/nsswitch.conf", "hosts: files\n")
	run(t, exec.Command(rig.Path("test/e2e/node/pack"), tarball, teeworldsImage, root, "/usr/games/teeworlds-server", "/bin/sh", "/bin/cat", "/bin/sleep"))
	nodectl(t, "import", tarball)

	const podSpec = "      automountServiceAccountToken: false\n"
	ours := strings.NewReplacer("your-registry/teeworlds:0.7", teeworldsImage, podSpec, podSpec+
		"      nodeSelector: {kubernetes.io/hostname: node}\n"+
		"      hostAliases: [{ip: "+master.String()+", hostnames: [master1.teeworlds.com]}]\n")
	r.kubectl(t, "--namespace", r.games, "apply", "--filename", rig.TempFile(t, ours.Replace(rig.ReadFile(t, rig.Path(teeworldsExample+"listed.yaml")))))
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("the game's log:\n", r.teeworldsLog())
		}
		r.kubectl(t, "--namespace", r.games, "delete", "statefulset", "--all")
	})
}

func (r *release) teeworldsLog() string {
	log, _ := r.CoreV1().Pods(r.games).GetLogs(teeworldsPod, &corev1.PodLogOptions{}).DoRaw(ctx)
	return string(log)
}

func (r *release) waitTeeworldsLog(t *testing.T, pattern string) (groups []string) {
	t.Helper()
	eventually(t, "the game to log "+pattern, func(t *assert.CollectT) {
		groups = regexp.MustCompile(pattern).FindStringSubmatch(r.teeworldsLog())
		require.NotNil(t, groups)
	})
	return groups
}

// startTeeworldsClient opens the real client at its server list. What it returns presses the keys that join the first entry.
func startTeeworldsClient(t *testing.T, source, master netip.Addr) (joinFirstListed func(require.TestingT)) {
	home := t.TempDir()
	// The client has four masters, and keeps a public one in each place that this file doesn't fill.
	masters := fmt.Sprintln(master, master)
	for range 3 {
		unused := ipv4.newSource(t)
		masters += fmt.Sprintln(unused, unused)
	}
	require.NoError(t, os.Mkdir(home+"/teeworlds", 0o755))
	rig.WriteFile(t, home+"/teeworlds/masters.cfg", masters)
	t.Setenv("HOME", home)
	t.Setenv("XDG_DATA_HOME", home)

	// The display's socket is an abstract one, which goes with the player's network.
	display := startAsPlayer(t, "Xvfb", "-displayfd", "1", "-nolisten", "unix", "-screen", "0", "800x600x24")
	eventually(t, "the display", func(c *assert.CollectT) {
		number := regexp.MustCompile(`(?m)^\d+$`).FindString(display())
		require.NotEmpty(c, number)
		t.Setenv("DISPLAY", ":"+number)
	})
	startAsPlayer(t, "/usr/games/teeworlds", "gfx_fullscreen 0", "gfx_screen_width 800", "gfx_screen_height 600", "gfx_limitfps 1", "gfx_maxfps 30",
		"snd_enable 0", "cl_show_welcome 0", "cl_skip_start_menu 1", "cl_version_server localhost", "player_name alice", "bindaddr "+source.String())
	return func(t require.TestingT) {
		// The client reads the keyboard once a frame, and software GL is slow.
		keys := exec.Command("nsenter", "--net="+os.Getenv("E2E_PLAYER_NETNS"), "xdotool", "key", "--delay", "1000", "Down", "Return")
		out, err := keys.CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
}

// startAsPlayer runs a program in the player's network until the test ends. What it returns reads the output so far.
func startAsPlayer(t *testing.T, program string, args ...string) (output func() string) {
	log := rig.Must(os.Create(filepath.Join(t.TempDir(), "log")))(t)
	defer log.Close()
	output = func() string { return rig.ReadFile(t, log.Name()) }
	cmd := exec.CommandContext(t.Context(), rig.Need(t, program), args...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 5*time.Second
	require.NoError(t, asPlayer(cmd.Start))
	t.Cleanup(func() {
		if _ = cmd.Wait(); t.Failed() {
			t.Logf("the output of %s:\n%s", program, output())
		}
	})
	return output
}
