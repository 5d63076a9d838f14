// Package locate finds a Pod's network namespace from the host's /proc, with no help from the container runtime.
//
// It looks for a process in one of the Pod's containers, and takes that process's namespace. The tenant
// controls the process, so the namespace counts only if the runtime has bind-mounted it on the host,
// as runtimes do for a Pod's sandbox. One that a tenant has made for itself never is.
package locate

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"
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
	own       fs.FileInfo // the agent's network namespace
	ownCgroup cgroups

	// The last scan. It only says where to look, and Open checks all of it again.
	mu        sync.Mutex
	processes map[string][]string // process IDs, by container ID
	mounts    map[uint64][]string
	scanned   time.Time
}

// New returns a Finder. The calling thread must be in the agent's own network namespace.
func New() (*Finder, error) {
	own, err := os.Stat("/proc/thread-self/ns/net")
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	return &Finder{own: own, ownCgroup: parseCgroups(string(text))}, nil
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
	mounts, err := os.ReadFile("/proc/1/mountinfo")
	if err != nil {
		return err
	}
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return err
	}
	f.processes, f.mounts = map[string][]string{}, parseMounts(string(mounts))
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
				if err = f.checkSandbox(ns); err == nil {
					return ns, nil
				}
				ns.Close()
			}
			if !errors.Is(err, errNoProcess) {
				first = cmp.Or(first, err)
			}
		}
	}
	return nil, cmp.Or(first, errNoProcess)
}

// namespaceOf opens the namespace of a process that is in the Pod. Both files are opened
// through one descriptor of the process's folder, which never leads to a later process with its ID.
func (f *Finder) namespaceOf(pid string, pod route.AgentPod) (*os.File, error) {
	dir, err := os.Open("/proc/" + pid)
	if err != nil {
		return nil, explain(err)
	}
	defer dir.Close()
	file, err := openAt(dir, "cgroup")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(file)
	switch c := parseCgroups(string(text)).container(f.ownCgroup); {
	case err != nil:
		return nil, explain(err)
	case !slices.Contains(pod.Containers, c.id):
		return nil, errNoProcess
	case c.podUID != "" && c.podUID != pod.UID:
		return nil, fmt.Errorf("container %.12s is in the cgroup of another Pod, %s", c.id, c.podUID)
	}
	return openAt(dir, "ns/net")
}

// checkSandbox refuses a namespace that isn't a Pod's own.
func (f *Finder) checkSandbox(ns *os.File) error {
	info, err := ns.Stat()
	if err != nil {
		return err
	}
	host, err := os.Stat("/proc/1/ns/net")
	switch {
	case err != nil:
		return explain(err)
	case os.SameFile(info, host): // Docker mounts this one too
		return errHost
	case os.SameFile(info, f.own):
		return errOwn
	}
	// Inode numbers are reused, so the mount may have been of an earlier namespace. While ns is open, its number isn't.
	for _, path := range f.mounts[info.Sys().(*syscall.Stat_t).Ino] {
		if mounted, err := os.Stat("/proc/1/root" + path); err == nil && os.SameFile(info, mounted) {
			return nil
		}
	}
	return errNotSandbox
}

func openAt(dir *os.File, name string) (*os.File, error) {
	path := dir.Name() + "/" + name
	fd, err := unix.Openat(int(dir.Fd()), name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, explain(&fs.PathError{Op: "open", Path: path, Err: err})
	}
	return os.NewFile(uintptr(fd), path), nil
}

// explain says what an error from a file of a process means.
func explain(err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH):
		return errNoProcess
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w: the agent needs root, the capability SYS_PTRACE, and no AppArmor profile", err)
	}
	return err
}
