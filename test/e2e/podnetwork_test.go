//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/test/rig"
)

// podNetwork is the network namespace of a Pod on the first node, and what it held before Relay came.
type podNetwork struct {
	name, file string
	original   []string
}

func (s server) recordNetwork(t *testing.T) podNetwork {
	id := containerID(*s.waitRunning(t))
	tasks := rig.Must(exec.Command("ctr", "--namespace", "k8s.io", "tasks", "list").Output())(t)
	task := regexp.MustCompile(id + `\s+(\d+)`).FindSubmatch(tasks)
	require.NotNil(t, task, "%s isn't on the first node", s.name)
	n := podNetwork{name: s.name, file: fmt.Sprintf("/proc/%s/ns/net", task[1])}
	// The kernel adds an IPv6 address's route only once it has found no duplicate.
	eventually(t, "the addresses of "+s.name+" to settle", func(t *assert.CollectT) {
		tentative, err := exec.Command("nsenter", "--net="+n.file, "ip", "-6", "address", "show", "tentative").Output()
		require.NoError(t, err)
		require.Empty(t, tentative)
	})
	n.original = n.contents(t)
	return n
}

// requireChanged shows that the agent's work is among what contents can see.
func (n podNetwork) requireChanged(t *testing.T) {
	t.Helper()
	require.NotEqual(t, n.original, n.contents(t))
}

func (n podNetwork) requireOriginal(t *testing.T) {
	t.Helper()
	require.Equal(t, n.original, n.contents(t))
}

func (n podNetwork) waitOriginal(t *testing.T) {
	t.Helper()
	eventually(t, "nothing of ours to be left in "+n.name, func(t *assert.CollectT) { require.Equal(t, n.original, n.contents(t)) })
}

// contents has a line for each thing that another process could have put in the namespace.
func (n podNetwork) contents(t require.TestingT) (lines []string) {
	const script = `
		ip -brief address
		for family in -4 -6; do ip $family rule; ip $family route show table all; done
		tc qdisc show
		for link in lo eth0; do tc filter show dev $link ingress; tc filter show dev $link egress; done
		nft list ruleset
		grep -rs . /proc/sys/net/ipv4/conf /proc/sys/net/ipv6/conf /proc/sys/net/ipv?/ip_* || true
		ss --no-header --all --numeric --processes --tcp --udp --raw --packet | grep '"relay"' || true`
	out, err := exec.Command("nsenter", "--net="+n.file, "sh", "-ec", script).CombinedOutput()
	require.NoError(t, err, "%s", out)
	lines = strings.Split(string(out), "\n")

	// tc doesn't list the programs that are attached by tcx.
	require.NoError(t, inNetwork(n.file, func() error {
		interfaces, err := net.Interfaces()
		if err != nil {
			return err
		}
		for _, i := range interfaces {
			for _, hook := range []ebpf.AttachType{ebpf.AttachTCXIngress, ebpf.AttachTCXEgress} {
				attached, err := link.QueryPrograms(link.QueryOptions{Target: i.Index, Attach: hook})
				if err != nil {
					return err
				}
				lines = append(lines, fmt.Sprintf("%s has %d programs at %s", i.Name, len(attached.Programs), hook))
			}
		}
		return nil
	}))
	return lines
}
