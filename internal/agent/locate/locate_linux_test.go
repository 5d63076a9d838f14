package locate

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/test/netns"
	"gameserver.relay/relay/test/rig"
)

// node is a test's own processes, mounts and network, in which the test is process 1.
type node struct {
	*Finder
	t      *testing.T
	cgroup string // the folder of a cgroup that was made for it
}

// newNode runs the calling test again on a node. It returns nil in the process that waits for that.
func newNode(t *testing.T) *node {
	if os.Geteuid() != 0 {
		rig.Lack(t, "root")
	}
	if !netns.Inside() {
		cmd := netns.Self("-test.v", "-test.run=^"+t.Name()+"$")
		cmd.SysProcAttr.Cloneflags |= unix.CLONE_NEWPID
		cmd.SysProcAttr.Pdeathsig = 0 // Go's check that the parent lives fails in a new PID namespace
		out, err := cmd.CombinedOutput()
		if cmd.Process == nil {
			rig.Lack(t, fmt.Sprintf("namespaces (%v)", err))
		}
		require.NoError(t, err, "%s", out)
		require.Contains(t, string(out), "--- PASS")
		return nil
	}
	require.NoError(t, unix.Mount("proc", "/proc", "proc", 0, ""))
	hierarchy := t.TempDir()
	mount(t, "cgroup2", hierarchy, "cgroup2", 0)
	n := &node{t: t, Finder: rig.Must(New())(t), cgroup: filepath.Join(hierarchy, "relay-test-"+rand.Text())}
	n.makeCgroup(n.cgroup)
	return n
}

func mount(t *testing.T, source, target, filesystem string, flags uintptr) {
	require.NoError(t, unix.Mount(source, target, filesystem, flags, ""))
	t.Cleanup(func() { _ = unix.Unmount(target, unix.MNT_DETACH) }) // the test may have done it
}

func (n *node) makeCgroup(dir string) {
	if _, err := os.Stat(dir); err != nil {
		n.makeCgroup(filepath.Dir(dir))
		require.NoError(n.t, os.Mkdir(dir, 0o755))
		n.t.Cleanup(func() { assert.NoError(n.t, os.Remove(dir)) })
	}
}

// process is a running process of a container.
type process struct {
	*exec.Cmd
	netns string
}

// run starts a process in a cgroup, and with CLONE_NEWNET in a network namespace of its own.
func (n *node) run(cgroup string, flags uintptr) process {
	dir := filepath.Join(n.cgroup, cgroup)
	n.makeCgroup(dir)
	cmd := exec.Command("sleep", "600")
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: flags}
	require.NoError(n.t, cmd.Start())
	p := process{cmd, fmt.Sprintf("/proc/%d/ns/net", cmd.Process.Pid)}
	n.t.Cleanup(p.stop)
	require.NoError(n.t, os.WriteFile(dir+"/cgroup.procs", []byte(strconv.Itoa(cmd.Process.Pid)), 0))
	return p
}

func (p process) stop() {
	_ = p.Process.Kill() // it may have been stopped before
	_ = p.Wait()
}

// bind does what a runtime does with a sandbox's namespace, and returns the mount point.
func (n *node) bind(netns string) string {
	path := filepath.Join(n.t.TempDir(), "a sandbox")
	require.NoError(n.t, os.WriteFile(path, nil, 0o600))
	mount(n.t, netns, path, "", unix.MS_BIND)
	return path
}

func newPod(uid string) route.AgentPod {
	id := make([]byte, 32)
	_, _ = rand.Read(id)
	return route.AgentPod{UID: uid, Containers: []string{hex.EncodeToString(id)}}
}

func cgroupOf(pod route.AgentPod) string { return "kubepods/pod" + pod.UID + "/" + pod.Containers[0] }

func (n *node) requireFound(pod route.AgentPod, netns string) {
	n.t.Helper()
	ns := rig.Must(n.Open(pod))(n.t)
	defer ns.Close()
	require.True(n.t, os.SameFile(rig.Must(os.Stat(netns))(n.t), rig.Must(ns.Stat())(n.t)))
}

// failure is the error for a Pod in a new list.
func (n *node) failure(pod route.AgentPod) error {
	n.Expire()
	_, err := n.Open(pod)
	return err
}

func TestOneScanFindsEveryPodOfAList(t *testing.T) {
	n := newNode(t)
	if n == nil {
		return
	}
	a, b, late := newPod(uid), newPod(otherUID), newPod(uid)
	first := n.bind(n.run(cgroupOf(a), unix.CLONE_NEWNET).netns)
	second := n.bind(n.run("k8s.io/"+b.Containers[0], unix.CLONE_NEWNET).netns)
	b.Containers = append([]string{otherID}, b.Containers...) // one that has just exited
	n.requireFound(a, first)
	scanned := n.scanned
	n.requireFound(b, second)
	n.Expire()
	n.requireFound(a, first)
	assert.Zero(t, n.scanned, "a list with no new Pod needs no scan")

	assert.ErrorIs(t, n.failure(route.AgentPod{UID: uid}), errNotRunning)
	assert.ErrorIs(t, n.failure(late), errNoProcess)
	assert.True(t, n.scanned.After(scanned))
	third := n.bind(n.run(cgroupOf(late), unix.CLONE_NEWNET).netns)
	rig.Eventually(t, "a retry to scan again", func() bool {
		ns, err := n.Open(late)
		return err == nil && ns.Close() == nil
	})
	n.requireFound(late, third)
}

func TestNamespaceMustBeASandbox(t *testing.T) {
	n := newNode(t)
	if n == nil {
		return
	}
	pod := newPod(uid)
	n.run(cgroupOf(pod), unix.CLONE_NEWNET)
	assert.ErrorIs(t, n.failure(pod), errNotSandbox, "one that the tenant has made")

	game := n.run(cgroupOf(pod), unix.CLONE_NEWNET)
	sandbox := n.bind(game.netns)
	n.Expire()
	n.requireFound(pod, sandbox)
	require.NoError(t, unix.Unmount(sandbox, 0))
	_, err := n.Open(pod)
	assert.ErrorIs(t, err, errNotSandbox, "the mount that the scan saw has gone")

	onHost := newPod(uid)
	n.bind(n.run(cgroupOf(onHost), 0).netns)
	assert.ErrorIs(t, n.failure(onHost), errHost)

	agent := newPod(uid)
	n.own = rig.Must(statAt(unix.AT_FDCWD, n.bind(n.run(cgroupOf(agent), unix.CLONE_NEWNET).netns)))(t)
	assert.ErrorIs(t, n.failure(agent), errOwn)
}

// runUnder starts a Pod's process under a parent that has mounted its namespace where process 1 can't see it.
func (n *node) runUnder(pod route.AgentPod, parentsCgroup string, flags ...string) (netns string) {
	dir, cgroup := n.t.TempDir(), filepath.Join(n.cgroup, cgroupOf(pod))
	n.makeCgroup(cgroup)
	n.makeCgroup(filepath.Join(n.cgroup, parentsCgroup))
	const script = `cd "$0"; touch sandbox; unshare --net sh -c 'touch started; exec sleep 600' &
		until [ -e started ]; do sleep 0.01; done
		mount --bind /proc/$!/ns/net sandbox && echo $!
		read end; kill $!; wait`
	parent := exec.Command(rig.Need(n.t, "unshare"), append(flags, "--mount", "sh", "-c", script, dir)...)
	input, output := rig.Must(parent.StdinPipe())(n.t), rig.Must(parent.StdoutPipe())(n.t)
	require.NoError(n.t, parent.Start())
	n.t.Cleanup(func() { _, _ = input.Close(), parent.Wait() })
	var pid string
	rig.Must(fmt.Fscan(output, &pid))(n.t)
	require.NoError(n.t, os.WriteFile(cgroup+"/cgroup.procs", []byte(pid), 0))
	require.NoError(n.t, os.WriteFile(filepath.Join(n.cgroup, parentsCgroup, "cgroup.procs"), []byte(strconv.Itoa(parent.Process.Pid)), 0))
	return "/proc/" + pid + "/ns/net"
}

func TestOnlyTheRuntimesMountsCount(t *testing.T) {
	n := newNode(t)
	if n == nil {
		return
	}
	pod := newPod(uid)
	n.requireFound(pod, n.runUnder(pod, "crio-conmon-"+pod.Containers[0]))

	pod = newPod(uid)
	n.runUnder(pod, cgroupOf(newPod(uid)))
	assert.ErrorIs(t, n.failure(pod), errNoProcess, "the parent is in a container")

	pod = newPod(uid)
	n.runUnder(pod, "elsewhere", "--map-root-user")
	assert.ErrorIs(t, n.failure(pod), errNoProcess, "the parent has a user namespace of its own")
}

func TestAnotherPodsProcessIsNeverTaken(t *testing.T) {
	n := newNode(t)
	if n == nil {
		return
	}
	pod, other := newPod(uid), newPod(otherUID)
	n.bind(n.run("k8s.io/"+other.Containers[0]+"/"+cgroupOf(pod), unix.CLONE_NEWNET).netns)
	assert.ErrorIs(t, n.failure(pod), errNoProcess, "the other's cgroups are named after it")

	borrowed := newPod(otherUID)
	n.bind(n.run(cgroupOf(borrowed), unix.CLONE_NEWNET).netns)
	borrowed.UID = uid
	assert.ErrorContains(t, n.failure(borrowed), "in the cgroup of another Pod, "+otherUID)

	// The scan is out of date once the process has exited, and another Pod's has its ID.
	game := n.run(cgroupOf(pod), unix.CLONE_NEWNET)
	sandbox := n.bind(game.netns)
	n.Expire()
	n.requireFound(pod, sandbox)
	successor := n.run(cgroupOf(other), unix.CLONE_NEWNET)
	n.bind(successor.netns)
	require.NoError(t, n.scan())
	game.stop()
	n.processes[pod.Containers[0]] = []string{strconv.Itoa(game.Process.Pid), strconv.Itoa(successor.Process.Pid)}
	_, err := n.Open(pod)
	assert.ErrorIs(t, err, errNoProcess)
}
