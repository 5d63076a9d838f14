// Package netns runs code in another network namespace. A socket stays in the
// namespace in which it was opened, so only opening one needs this.
package netns

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"
)

// Namespace is a network namespace. A nil one is the process's own.
type Namespace struct{ file *os.File }

// home is first opened before any thread has left it.
var home = sync.OnceValues(func() (*os.File, error) { return os.Open("/proc/thread-self/ns/net") })

// FromFile takes over the open file of a namespace, and checks that it can be entered.
func FromFile(file *os.File) (*Namespace, error) {
	n := &Namespace{file}
	err := n.Do(func() error { return nil })
	switch {
	case err == nil:
		return n, nil
	case errors.Is(err, unix.EINVAL):
		err = errors.New("it is not a network namespace")
	case errors.Is(err, unix.EPERM):
		err = fmt.Errorf("entering a network namespace needs the capability SYS_ADMIN: %w", err)
	}
	n.Close()
	return nil, err
}

// Is reports whether an open file is that of the namespace.
func (n *Namespace) Is(file *os.File) bool {
	own, err := n.file.Stat()
	other, otherErr := file.Stat()
	return err == nil && otherErr == nil && os.SameFile(own, other)
}

// Do runs f in the namespace. Goroutines that f starts are not in it.
func (n *Namespace) Do(f func() error) error {
	if n == nil {
		return f()
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	own, err := home()
	if err == nil {
		err = enter(n.file)
	}
	if err != nil {
		return err
	}
	defer func() {
		if err := enter(own); err != nil { // the thread would open other goroutines' sockets in a tenant's Pod
			panic(fmt.Errorf("return to the process's own network namespace: %w", err))
		}
	}()
	return f()
}

func enter(file *os.File) error { return unix.Setns(int(file.Fd()), unix.CLONE_NEWNET) }

// Close lets the namespace end.
func (n *Namespace) Close() { _ = n.file.Close() }
