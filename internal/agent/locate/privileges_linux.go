package locate

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// CheckPrivileges names what the process lacks to find Pods and serve them, as far as that shows without a Pod.
func CheckPrivileges() error {
	if os.Getpid() == 1 {
		return errors.New("the agent is process 1, so it can't see the node's processes: it needs hostPID")
	}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]); err != nil {
		return fmt.Errorf("read the agent's capabilities: %w", err)
	}
	var missing []string
	for name, bit := range map[string]int{
		"SYS_ADMIN": unix.CAP_SYS_ADMIN, "NET_ADMIN": unix.CAP_NET_ADMIN, "NET_RAW": unix.CAP_NET_RAW, "SYS_PTRACE": unix.CAP_SYS_PTRACE,
	} {
		if sets[0].Effective&(1<<bit) == 0 {
			missing = append(missing, name)
		}
	}
	if slices.Sort(missing); missing != nil {
		return fmt.Errorf("the agent lacks %s: run it as root with the chart's agent.securityContext.capabilities", strings.Join(missing, ", "))
	}
	return nil
}
