package main

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/cilium/ebpf"

	"gameserver.relay/relay/bench/contestant"
	"gameserver.relay/relay/bench/lab"
	"gameserver.relay/relay/bench/report"
	"gameserver.relay/relay/test/netns"
)

const agentPods, playersPerPod, echoesPerPlayer = 100, 10, 100

// agentMemory finds what an agent needs for a node full of games.
func (b *bench) agentMemory() []trial {
	t := trial{
		Trial: &report.Trial{Name: report.AgentMemory, Title: fmt.Sprintf(
			"An agent serves %d Pods with %d players each. The figures are its own, without the edge's.", agentPods, playersPerPod)},
		plan: contestant.Plan{Servers: agentPods, UDP: true, Pods: true},
		skip: only("relay-agent", "relay-agent-userspace"),
	}
	if err := b.lab.AddPods(agentPods); err != nil {
		t.Skip("everyone", err)
		t.skip = only()
	}
	before := bpfMemory()
	t.measure = func(t turn) (report.Run, error) {
		for i, pod := range t.lab.Pods {
			if err := playOnPod(t.lab, pod, i); err != nil {
				return report.Run{}, err
			}
		}
		usage, err := t.SecondUsage()
		return report.Run{Figures: report.Figures{
			report.Memory: megabytes(usage.PeakMemory), report.BPFMemory: megabytes(bpfMemory() - before), report.Descriptors: float64(usage.Descriptors),
		}}, err
	}
	return []trial{t}
}

// playOnPod fails unless the game sees each player's own address. The sessions outlast it.
func playOnPod(l *lab.Lab, pod *netns.Host, server int) error {
	game, err := listenOn(pod, lab.PodAddr(server))
	if err != nil {
		return err
	}
	defer game.Close() //nolint:errcheck // nothing is buffered
	for i := range playersPerPod {
		player, err := listenOn(l.Players, netip.AddrPortFrom(lab.PlayerAddr(server*playersPerPod+i), lab.GamePort+1))
		if err != nil {
			return err
		}
		for n := 0; n < echoesPerPlayer && err == nil; n++ {
			err = echo(player, game, lab.PublicAddr(server))
		}
		if err := cmp.Or(err, player.Close()); err != nil {
			return err
		}
	}
	return nil
}

func listenOn(host *netns.Host, addr netip.AddrPort) (conn *net.UDPConn, err error) {
	err = host.Do(func() (err error) {
		if conn, err = net.ListenUDP("udp4", net.UDPAddrFromAddrPort(addr)); err != nil {
			return err
		}
		return conn.SetDeadline(time.Now().Add(10 * time.Second))
	})
	return conn, err
}

func echo(player, game *net.UDPConn, public netip.AddrPort) error {
	message := make([]byte, 200)
	_, sendErr := player.WriteToUDPAddrPort(message, public)
	_, from, err := game.ReadFromUDPAddrPort(message)
	if err := cmp.Or(sendErr, err); err != nil {
		return err
	}
	if from.String() != player.LocalAddr().String() {
		return fmt.Errorf("the game saw %s, and not %s", from, player.LocalAddr())
	}
	_, sendErr = game.WriteToUDPAddrPort(message, from)
	_, err = player.Read(message)
	return cmp.Or(sendErr, err)
}

// bpfMemory is what all the host's BPF maps and programs take. It skips any that go while it counts.
func bpfMemory() (total int64) {
	for id, err := ebpf.MapGetNextID(0); err == nil; id, err = ebpf.MapGetNextID(id) {
		if m, err := ebpf.NewMapFromID(id); err == nil {
			if info, err := m.Info(); err == nil {
				size, _ := info.Memlock()
				total += int64(size)
			}
			_ = m.Close()
		}
	}
	for id, err := ebpf.ProgramGetNextID(0); err == nil; id, err = ebpf.ProgramGetNextID(id) {
		if p, err := ebpf.NewProgramFromID(id); err == nil {
			if info, err := p.Info(); err == nil {
				size, _ := info.Memlock()
				total += int64(size)
			}
			_ = p.Close()
		}
	}
	return total
}
