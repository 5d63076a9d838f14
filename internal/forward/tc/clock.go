package tc

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// BootTime returns the moment that a program's clock counts from. That is the
// host's monotonic clock, from which a time namespace may have shifted ours.
func BootTime() (time.Time, error) {
	var monotonic, offset unix.Timespec
	if offsets, err := os.ReadFile("/proc/self/timens_offsets"); err == nil { // absent on a kernel without them
		if _, err := fmt.Sscanf(string(offsets), "monotonic %d %d", &offset.Sec, &offset.Nsec); err != nil {
			return time.Time{}, fmt.Errorf("read the time namespace's offset: %w", err)
		}
	}
	if err := unix.ClockGettime(unix.CLOCK_MONOTONIC, &monotonic); err != nil {
		return time.Time{}, fmt.Errorf("read the clock: %w", err)
	}
	return time.Now().Add(time.Duration(offset.Nano() - monotonic.Nano())), nil
}
