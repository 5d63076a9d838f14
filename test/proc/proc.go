// Package proc reads what a running process uses.
package proc

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Usage is the resources of a process and its children.
type Usage struct {
	CPU         time.Duration // user and system, with the softirq work that their calls run
	Memory      int64         // resident bytes
	PeakMemory  int64
	Descriptors int
}

// Read returns the usage of pid and its children.
func Read(pid int) (u Usage, err error) {
	var cpu unix.Timespec
	const schedulerClock = 2 // the kernel's CPUCLOCK_SCHED, which is exact
	if err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &cpu); err != nil {
		return u, fmt.Errorf("read CPU clock of process %d: %w", pid, err)
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return u, err
	}
	fds, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	if err != nil {
		return u, err
	}
	u = Usage{time.Duration(cpu.Nano()), field(status, "VmRSS") << 10, field(status, "VmHWM") << 10, len(fds)}
	for _, child := range children(pid) {
		c, err := Read(child)
		if err != nil {
			return u, err
		}
		u = Usage{u.CPU + c.CPU, u.Memory + c.Memory, u.PeakMemory + c.PeakMemory, u.Descriptors + c.Descriptors}
	}
	return u, nil
}

func children(parent int) (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, e := range entries {
		if pid, err := strconv.Atoi(e.Name()); err == nil && pid != parent {
			if status, _ := os.ReadFile("/proc/" + e.Name() + "/status"); field(status, "PPid") == int64(parent) {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

func field(status []byte, name string) (n int64) {
	_, rest, _ := strings.Cut(string(status), "\n"+name+":")
	_, _ = fmt.Sscan(rest, &n)
	return n
}
