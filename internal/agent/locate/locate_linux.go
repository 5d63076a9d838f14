// Package locate finds a Pod's network namespace from the host's /proc, with no help from the container runtime.
//
// It looks for a process in one of the Pod's containers, and takes that process's namespace. The tenant
// controls the process, so the namespace counts only if the runtime has bind-mounted it, as runtimes
// do for a Pod's sandbox. One that a tenant has made for itself never is. The mounts are those of the
// process's parent, since the runtime may have a mount namespace of its own, and process 1 may be closed.
package locate

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/route"
)

// scanInterval is the least time between two scans for the same list, however many of its Pods can't be found.
const scanInterval = time.Second

var (
	errNotRunning = errors.New("none of the Pod's containers is running")
	errNoProcess  = errors.New("no process on the node is in the Pod's containers: they may have exited, or the agent may lack hostPID")
	errHost       = errors.New("the Pod's process is in the node's network namespace")
	errOwn        = errors.New("the Pod's process is in the agent's own network namespace")
	errNotSandbox = errors.New("the Pod's process is in a network namespace that the container runtime hasn't mounted on the node")
)

// Finder finds the namespaces of a node's Pods. It is safe for concurrent use.
type Finder struct {
	own, ownUsers fileID // the agent's network and user namespaces
	ownCgroup     cgroups

	// The last scan. It only says where to look, and Open checks all of it again.
	mu        sync.Mutex
	processes map[string][]string            // process IDs, by container ID
	mounts    map[fileID]map[uint64][]string // by mount namespace
	scanned   time.Time
}

// New returns a Finder. The calling thread must be in the agent's own network namespace.
func New() (*Finder, error) {
	own, err := statAt(unix.AT_FDCWD, "/proc/thread-self/ns/net")
	if err != nil {
		return nil, err
	}
	users, err := statAt(unix.AT_FDCWD, "/proc/self/ns/user")
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	return &Finder{own: own, ownUsers: users, ownCgroup: parseCgroups(string(text))}, nil
}

// Expire lets the next Open scan at once. Call it with each new list, for whose new Pods one scan is then enough.
func (f *Finder) Expire() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.scanned = time.Time{}
}

// Open returns a Pod's network namespace, which the caller must close.
func (f *Finder) Open(pod route.AgentPod) (*os.File, error) {
	if len(pod.Containers) == 0 {
		return nil, errNotRunning
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	ns, err := f.openScanned(pod)
	if err == nil || time.Since(f.scanned) < scanInterval {
		return ns, err
	}
	if err := f.scan(); err != nil {
		return nil, err
	}
	return f.openScanned(pod)
}

func (f *Finder) scan() error {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return err
	}
	f.processes, f.mounts = map[string][]string{}, map[fileID]map[uint64][]string{}
	for _, entry := range entries {
		if _, err := strconv.Atoi(entry.Name()); err != nil {
			continue
		}
		text, _ := os.ReadFile("/proc/" + entry.Name() + "/cgroup") // empty if the process has exited
		if id := parseCgroups(string(text)).container(f.ownCgroup).id; id != "" {
			f.processes[id] = append(f.processes[id], entry.Name())
		}
	}
	f.scanned = time.Now()
	return nil
}

// openScanned tries each of the Pod's processes, since some may have exited or made a namespace of their own.
func (f *Finder) openScanned(pod route.AgentPod) (*os.File, error) {
	var first error
	for _, id := range pod.Containers {
		for _, pid := range f.processes[id] {
			ns, err := f.namespaceOf(pid, pod)
			if err == nil {
				return ns, nil
			}
			if !errors.Is(err, errNoProcess) {
				first = cmp.Or(first, err)
			}
		}
	}
	return nil, cmp.Or(first, errNoProcess)
}

// namespaceOf opens the namespace of a process that the runtime has started in the Pod.
func (f *Finder) namespaceOf(pid string, pod route.AgentPod) (*os.File, error) {
	p, c, err := f.openProcess(pid)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	switch {
	case !slices.Contains(pod.Containers, c.id):
		return nil, errNoProcess
	case c.podUID != "" && c.podUID != pod.UID:
		return nil, fmt.Errorf("container %.12s is in the cgroup of another Pod, %s", c.id, c.podUID)
	}
	runtime, err := f.runtimeOf(p)
	if err != nil {
		return nil, err
	}
	defer runtime.Close()
	ns, err := p.open("ns/net")
	if err != nil {
		return nil, err
	}
	if err := f.checkSandbox(ns, runtime); err != nil {
		ns.Close()
		return nil, err
	}
	return ns, nil
}

// openProcess also returns the container that the process is in.
func (f *Finder) openProcess(pid string) (procDir, container, error) {
	dir, err := os.Open("/proc/" + pid)
	if err != nil {
		return procDir{}, container{}, explain(err)
	}
	text, err := procDir{dir}.read("cgroup")
	if err != nil {
		dir.Close()
		return procDir{}, container{}, err
	}
	return procDir{dir}, parseCgroups(text).container(f.ownCgroup), nil
}

// runtimeOf returns the parent of a process, if that is the runtime's: containerd's shim, or CRI-O's conmon.
//
// A tenant's processes are all in containers, but cgroup v1 doesn't show that of one that is exiting. To
// have mounts of its own, though, a tenant needs a user namespace of its own. So both are checked.
func (f *Finder) runtimeOf(p procDir) (procDir, error) {
	status, err := p.read("status")
	if err != nil {
		return procDir{}, err
	}
	parent, c, err := f.openProcess(strconv.Itoa(parseParent(status)))
	if err != nil {
		return procDir{}, err
	}
	users, err := parent.stat("ns/user")
	if err == nil && (c.id != "" || users != f.ownUsers) {
		err = errNoProcess
	}
	if err != nil {
		parent.Close()
	}
	return parent, err
}

// checkSandbox refuses a namespace that isn't a Pod's own.
func (f *Finder) checkSandbox(ns *os.File, runtime procDir) error {
	id, err := statAt(int(ns.Fd()), "")
	if err != nil {
		return err
	}
	host, err := runtime.stat("ns/net")
	switch {
	case err != nil:
		return err
	case id == host: // Docker mounts this one too
		return errHost
	case id == f.own:
		return errOwn
	}
	mounts, err := f.mountsOf(runtime)
	if err != nil {
		return err
	}
	// Inode numbers are reused, so the mount may have been of an earlier namespace. While ns is open, its number isn't.
	for _, path := range mounts[id.inode] {
		if mounted, err := runtime.stat("root" + path); err == nil && mounted == id {
			return nil
		}
	}
	return errNotSandbox
}

// mountsOf reads each mount namespace once for each scan, since all of a runtime's processes usually share one.
func (f *Finder) mountsOf(runtime procDir) (map[uint64][]string, error) {
	id, err := runtime.stat("ns/mnt")
	if err != nil || f.mounts[id] != nil {
		return f.mounts[id], err
	}
	text, err := runtime.read("mountinfo")
	if err == nil {
		f.mounts[id] = parseMounts(text)
	}
	return f.mounts[id], err
}

// TenantCanCause reports whether an error of Open may come from what runs in the Pod, and so says nothing about the agent.
func TenantCanCause(err error) bool {
	return errors.Is(err, errNotRunning) || errors.Is(err, errNoProcess) || errors.Is(err, errNotSandbox)
}
