package offload

import (
	"io"
	"math/rand/v2"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"

	"gameserver.relay/relay/internal/forward/tc"
	"gameserver.relay/relay/internal/route"
)

//go:generate ../../../scripts/bpf

const loopbackIndex = 1

// program is bpf/forward.c, loaded. The types whose names start with bpf are generated from it.
type program struct {
	bpfObjects
	seed uint64 // of the hash, so that nobody can choose addresses that collide
}

// load loads the program with room for so many sessions, and checks that it can be attached.
func load(sessions int, dscp route.DSCP) (*program, error) {
	spec, err := loadBpf()
	if err != nil {
		return nil, err
	}
	p, slots := &program{seed: rand.Uint64()}, uint32(sessions*slotsPerSession)
	spec.Maps[bpfMapFlowTable].MaxEntries = slots + maxProbes // so that a lookup needn't wrap
	keepTOS, setTOS := dscp.TOS()
	for name, value := range map[string]any{bpfVarSeed: p.seed, bpfVarHomeSlots: slots, bpfVarKeepTos: keepTOS, bpfVarSetTos: setTOS} {
		if err := spec.Variables[name].Set(value); err != nil {
			return nil, err
		}
	}
	if err := spec.LoadAndAssign(&p.bpfObjects, nil); err != nil {
		return nil, tc.Explain("load the program", err)
	}
	probe, err := p.attach(loopbackIndex)
	if err != nil {
		_ = p.Close()
		return nil, tc.Explain("attach the program", err)
	}
	return p, probe.Close()
}

// attach puts the program last in an interface's ingress chain. Nothing is pinned,
// so the kernel detaches it when the process ends, however that happens.
func (p *program) attach(ifindex int) (io.Closer, error) {
	return link.AttachTCX(link.TCXOptions{Interface: ifindex, Program: p.RelayForward, Attach: ebpf.AttachTCXIngress, Anchor: link.Tail()})
}
