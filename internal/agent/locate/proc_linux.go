package locate

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// procDir is a process's open folder in /proc, which never leads to a later process with its ID.
type procDir struct{ *os.File }

// fileID identifies a file, such as a namespace's.
type fileID struct{ device, inode uint64 }

func (p procDir) open(name string) (*os.File, error) {
	path := p.Name() + "/" + name
	fd, err := unix.Openat(int(p.Fd()), name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, explain(&fs.PathError{Op: "open", Path: path, Err: err})
	}
	return os.NewFile(uintptr(fd), path), nil
}

func (p procDir) read(name string) (string, error) {
	file, err := p.open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(file)
	return string(text), explain(err)
}

func (p procDir) stat(name string) (fileID, error) {
	id, err := statAt(int(p.Fd()), name)
	if err != nil {
		return id, explain(&fs.PathError{Op: "stat", Path: p.Name() + "/" + name, Err: err})
	}
	return id, nil
}

// statAt identifies the open file itself if name is empty.
func statAt(fd int, name string) (fileID, error) {
	var s unix.Stat_t
	err := unix.Fstatat(fd, name, &s, unix.AT_EMPTY_PATH)
	return fileID{s.Dev, s.Ino}, err
}

// parseParent reads /proc/PID/status, in which the kernel escapes any newline in the process's name. It returns 0 for no parent.
func parseParent(status string) int {
	_, rest, _ := strings.Cut(status, "\nPPid:\t")
	number, _, _ := strings.Cut(rest, "\n")
	pid, _ := strconv.Atoi(number)
	return pid
}

// explain says what an error from a file of a process means.
func explain(err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH):
		return errNoProcess
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w: the agent needs root, the capability SYS_PTRACE, no AppArmor profile, and under SELinux a privileged type in seLinuxOptions", err)
	}
	return err
}
