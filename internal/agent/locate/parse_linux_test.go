package locate

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/route"
)

const uid, otherUID = "0b8f2c4e-7d1a-4f6b-9c3e-5a2d8e1f7b60", "11111111-2222-3333-4444-555555555555"

var (
	id, otherID = strings.Repeat("ab", 32), strings.Repeat("cd", 32)
	expand      = strings.NewReplacer("OTHERUID", otherUID, "U_ID", strings.ReplaceAll(uid, "-", "_"), "UID", uid, "OTHER", otherID, "ID", id).Replace
)

func TestContainerOfAProcess(t *testing.T) {
	inPod, alone := container{id, uid}, container{id: id}
	for name, c := range map[string]struct {
		agent, process string
		want           container
	}{
		"containerd, cgroupfs":  {"", "0::/kubepods/burstable/podUID/ID\n", inPod},
		"containerd, systemd":   {"", "0::/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-podU_ID.slice/cri-containerd-ID.scope\n", inPod},
		"containerd, mixed":     {"", "0::/system.slice/containerd.service/kubepods-burstable-podU_ID.slice:cri-containerd:ID\n", inPod},
		"CRI-O, cgroupfs":       {"", "0::/kubepods/podUID/crio-ID\n", inPod},
		"CRI-O with crun":       {"", "0::/kubepods.slice/kubepods-podU_ID.slice/crio-ID.scope/container\n", inPod},
		"CRI-O's monitor":       {"", "0::/kubepods.slice/kubepods-podU_ID.slice/crio-conmon-ID.scope\n", container{}},
		"cri-dockerd":           {"", "0::/kubepods.slice/kubepods-podU_ID.slice/docker-ID.scope\n", inPod},
		"version 1":             {"", "3:rdma:/\n2:cpu,cpuacct:/kubepods/podUID/ID\n1:name=systemd:/kubepods/podUID/ID\n0::/system.slice/containerd.service\n", inPod},
		"no cgroups for Pods":   {"", "0::/k8s.io/ID\n", alone},
		"a cgroup namespace":    {"0::/\n", "0::/../../podUID/ID\n", inPod},
		"a node in a container": {"0::/docker/OTHER/kubepods/podOTHERUID/x\n", "0::/docker/OTHER/kubepods/podUID/ID\n", inPod},
		"a static Pod":          {"", "0::/kubepods/pod" + otherID[:32] + "/ID\n", container{id, otherID[:32]}},
		"part of a name":        {"", "0::/system.slice/run-ID.scope/ID0\n", container{}},
		"the host":              {"", "0::/init.scope\n", container{}},

		"a tenant's cgroups named after another's": {"", "0::/k8s.io/OTHER/podUID/ID\n", container{id: otherID}},
		"hierarchies that disagree":                {"", "1:cpu:/k8s.io/OTHER\n0::/ID\n", container{}},
	} {
		assert.Equal(t, c.want, parseCgroups(expand(c.process)).container(parseCgroups(expand(c.agent))), name)
	}
}

const mountinfo = `25 1 8:1 / / rw - ext4 /dev/sda1 rw
612 29 0:4 net:[4026532301] /run/netns/cni-1 rw shared:305 - nsfs nsfs rw
613 29 0:4 net:[4026532301] /run/a\040b\134040 rw - nsfs nsfs rw
614 29 0:4 ipc:[4026532302] /run/ipcns/1 rw - nsfs nsfs rw
615 29 8:1 net:[4026532303] /x\040-\040nsfs\040 rw - tmpfs nsfs rw
`

func TestOnlyNetworkNamespacesCountAsMounted(t *testing.T) {
	assert.Equal(t, map[uint64][]string{4026532301: {"/run/netns/cni-1", `/run/a b\040`}}, parseMounts(mountinfo))
}

func FuzzCgroups(f *testing.F) {
	f.Add(expand("0::/kubepods-podU_ID.slice:cri-containerd:ID\n1:cpu:/"), "0::/kubepods", expand("podUID/ID"))
	f.Fuzz(func(t *testing.T, process, agent, tenantMade string) {
		if c := parseCgroups(process).container(parseCgroups(agent)); c != (container{}) {
			require.True(t, route.IsContainerID(c.id))
			require.Contains(t, process, c.id)
		}
		if !strings.Contains(tenantMade, "\n") { // which the kernel refuses in a cgroup's name
			got := parseCgroups(expand("0::/kubepods/podOTHERUID/OTHER/") + tenantMade).container(nil)
			require.Equal(t, container{otherID, otherUID}, got)
		}
	})
}

func FuzzMounts(f *testing.F) {
	f.Add(mountinfo)
	f.Fuzz(func(t *testing.T, text string) {
		found := 0
		for _, paths := range parseMounts(text) {
			found += len(paths)
		}
		require.LessOrEqual(t, found, min(strings.Count(text, " - nsfs "), strings.Count(text, " net:[")))
	})
}

func FuzzParent(f *testing.F) {
	f.Add("PPid:\t1", "TracerPid:\t0\n")
	f.Fuzz(func(t *testing.T, name, rest string) {
		require.Equal(t, 7, parseParent("Name:\t"+strings.ReplaceAll(name, "\n", `\n`)+"\nPPid:\t7\n"+rest))
	})
}
