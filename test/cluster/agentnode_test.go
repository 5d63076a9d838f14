package cluster

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"gameserver.relay/relay/test/netns"
	"gameserver.relay/relay/test/rig"
)

// shellNode is a node with no kubelet. Its process 1 is a shell, which runs the real agent and the Pod's container.
type shellNode struct {
	w        *world
	dir      string
	cgroup   string // of its Pod's container
	commands io.Writer

	pod   *netns.Host
	podIP string
}

// shellNode makes a node that has the sandbox of one Pod.
func (w *world) shellNode(podName string) *shellNode {
	t := w.t
	if uids := strings.Fields(rig.ReadFile(t, "/proc/self/uid_map")); os.Geteuid() != 0 || uids[2] == "1" {
		rig.Lack(t, "root")
	}
	prefix := fmt.Sprint("10.77.", w.id%250)
	n := &shellNode{w: w, dir: t.TempDir(), podIP: prefix + ".2", pod: rig.Must(netns.NewHost(fmt.Sprint("pod", w.id), prefix))(t)}
	mount := func(source, target, filesystem string, flags uintptr) {
		require.NoError(t, unix.Mount(source, target, filesystem, flags, ""))
		t.Cleanup(func() { assert.NoError(t, unix.Unmount(target, unix.MNT_DETACH)) })
	}
	rig.WriteFile(t, n.dir+"/sandbox", "")
	mount(n.pod.Path(), n.dir+"/sandbox", "", unix.MS_BIND)
	n.cgroup = t.TempDir()
	mount("cgroup2", n.cgroup, "cgroup2", 0)
	for _, name := range []string{"relay-test-" + rand.Text(), containerID(podName)} {
		dir := filepath.Join(n.cgroup, name)
		require.NoError(t, os.Mkdir(dir, 0o755))
		t.Cleanup(func() { assert.NoError(t, os.Remove(dir)) })
		n.cgroup = dir
	}

	// The shell ends with its input, and takes the node's other processes with it.
	shell := exec.Command("sh")
	shell.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID, Unshareflags: unix.CLONE_NEWNS}
	log := rig.Must(os.Create(n.dir + "/log"))(t)
	defer log.Close()
	input := rig.Must(shell.StdinPipe())(t)
	shell.Stdout, shell.Stderr, n.commands = log, log, input
	require.NoError(t, shell.Start())
	t.Cleanup(func() {
		_ = input.Close()
		if _ = shell.Wait(); t.Failed() {
			t.Logf("log of the node:\n%s", rig.ReadFile(t, n.dir+"/log"))
		}
	})
	n.run("mount -t proc proc /proc")
	return n
}

func (n *shellNode) run(format string, args ...any) {
	rig.Must(fmt.Fprintf(n.commands, format+"\n", args...))(n.w.t)
}

func (n *shellNode) startContainer() {
	n.run("%s --net=%s/sandbox sleep 600 & echo $! >%s/cgroup.procs", rig.Need(n.w.t, "nsenter"), n.dir, n.cgroup)
}

func (n *shellNode) admin() string { return fmt.Sprint("127.0.0.1:", n.w.port(portsEach-2)) }

func (n *shellNode) startAgent(tlsDir, drainTimeout string) {
	n.run("%s agent --xds %s --xds-tls-dir %s --node one --sidecar-key-file %s --state-dir %s/state --admin %s --drain-timeout %s & agent=$!",
		rig.Command(n.w.t.Context()).Path, n.w.xds(), tlsDir, n.w.keyFile(), n.dir, n.admin(), drainTimeout)
}

func (n *shellNode) killAgent() {
	n.run("kill -KILL $agent; wait $agent")
	n.waitAgent("/livez", 0, "")
}

// waitAgent waits for a page of the agent's admin port. The status is 0 if nothing answers.
func (n *shellNode) waitAgent(path string, want int, text string) {
	n.w.t.Helper()
	rig.Eventually(n.w.t, fmt.Sprint(path, " to give ", want, " ", text), func() bool {
		response, err := http.Get("http://" + n.admin() + path)
		if err != nil {
			return want == 0
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return response.StatusCode == want && strings.Contains(string(body), text)
	})
}

// listen opens a socket of the game.
func (n *shellNode) listen(port int) (server *rig.UDP) {
	require.NoError(n.w.t, n.pod.Do(func() error { server = rig.ListenUDP(n.w.t, fmt.Sprint(n.podIP, ":", port)); return nil }))
	return server
}

// settings are the Pod's routing rules and tc filters, among which the agent puts its own.
func (n *shellNode) settings() string {
	var out []byte
	require.NoError(n.w.t, n.pod.Do(func() (err error) {
		out, err = exec.Command("sh", "-c", fmt.Sprintf("ip rule && tc filter show dev pod%d ingress", n.w.id)).Output()
		return err
	}))
	return string(out)
}

func TestBrokenAgentNeverBecomesReady(t *testing.T) {
	w := newWorld(t)
	n := w.shellNode("arena")
	w.control(w.fixedPool(10), "--agents")
	w.edgeWithKey()
	g := w.create("arena", withAgent, inState("Scheduled"))
	g.ip = n.podIP
	g.schedule().runOn("one")
	n.startContainer()
	agent := fmt.Sprintf("%s agent --xds %s --node one --drain-delay 0s --sidecar-key-file", rig.Command(t.Context()).Path, w.xds())
	waitLog := func(text string) {
		rig.Eventually(t, text, func() bool { return strings.Contains(rig.ReadFile(t, n.dir+"/log"), text) })
	}
	n.run("%s --bounding-set -net_raw %s %s --admin 127.0.0.1:0", rig.Need(t, "setpriv"), agent, w.keyFile())
	waitLog("the agent lacks NET_RAW:")
	n.run("%s --pid --fork %s %s --admin 127.0.0.1:0", rig.Need(t, "unshare"), agent, w.keyFile())
	waitLog("it needs hostPID")

	n.run("%s %s --admin 127.0.0.1:0 & old=$!", agent, w.keyFile())
	g.endpoint()
	n.run("%s %s --admin %s &", agent, rig.TempFile(t, strings.Repeat("5a", 32)), n.admin())
	n.waitAgent("/readyz", http.StatusServiceUnavailable, "has another key")
	n.run("kill $old")
	n.waitAgent("/readyz", http.StatusOK, "")
}

func TestRealAgentFollowsTheController(t *testing.T) {
	w := newWorld(t)
	n := w.shellNode("arena")
	untouched := n.settings()
	control := func() controller { return w.control(w.fixedPool(10), "--agents", "--xds-issue-for", "127.0.0.1") }
	c := control()
	tlsDir := w.mount("relay-agent-tls", t.TempDir())
	w.edge("--sidecar-key-file", w.keyFile(), "--xds-tls-dir", w.mountEdgeSecret(t.TempDir()))
	c.Stop()
	n.startAgent(tlsDir, "1h")
	n.waitAgent("/readyz", http.StatusServiceUnavailable, "first list of Pods")
	c = control()
	n.waitAgent("/readyz", http.StatusOK, "")

	g := w.create("arena", withAgent, annotated("same-port", "true"), inState("Scheduled"))
	g.ip = n.podIP
	g.schedule().runOn("one")
	n.waitAgent("/pods", http.StatusOK, "no process on the node")
	g.requireUnpublished()
	n.startContainer()
	endpoint := rig.Addr(g.endpoint())
	server := n.listen(int(endpoint.Port()))
	seesThePlayer := func() bool {
		t.Helper()
		player := rig.ListenUDP(t, "198.19.0.9:0")
		return player.RoundTrip(endpoint, server, "hello") == player.Addr()
	}
	assert.True(t, seesThePlayer())

	c.Stop()
	n.killAgent()
	n.startAgent(tlsDir, "1h")
	n.waitAgent("/readyz", http.StatusOK, "")
	assert.True(t, seesThePlayer())

	// The Pod opts out while its agent is down.
	n.killAgent()
	require.NotEqual(t, untouched, n.settings())
	g.annotate("agent", nil)
	control().WaitMetric(1, "relay_xds_edges", "current")
	n.startAgent(tlsDir, "1h")
	n.waitAgent("/pods", http.StatusOK, "draining")

	// The next agent must know of a Pod that still drained, though no list has it.
	n.killAgent()
	n.startAgent(tlsDir, "1s")
	rig.Eventually(t, "the agent to leave nothing in the Pod", func() bool { return n.settings() == untouched })
	assert.False(t, seesThePlayer())
	rig.Eventually(t, "the saved list to follow", func() bool { return !strings.Contains(rig.ReadFile(t, n.dir+"/state/pods.json"), "arena") })
}
