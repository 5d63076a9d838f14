package main

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/test/netns"
)

const (
	relayCPUVariable = "BENCH_RELAY_CPU"

	firstPublicPort = 20000
	gamePort        = 7777
)

var relayAddr = netip.MustParseAddr("198.18.0.1")

// lab is three networks in a row: players, the relay's, and servers. This
// process is in the middle one, and plays both ends from one CPU. The
// contestant has another CPU to itself.
type lab struct {
	players, servers *netns.Host
	relayCPU         int
	dir              string
}

// enterLab runs this program again in a network of its own, on the first CPU.
func enterLab() error {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return err
	}
	var cpus []int
	for cpu := 0; len(cpus) < allowed.Count(); cpu++ {
		if allowed.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	if len(cpus) < 2 {
		return errors.New("two CPUs are needed: one for the load, and one for the relay")
	}
	cmd := netns.Self(os.Args[1:]...)
	cmd.Env = append(cmd.Env, relayCPUVariable+"="+strconv.Itoa(cpus[1]))
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := startOn(cpus[0], cmd); err != nil {
		return fmt.Errorf("enter a network namespace, which needs root or user namespaces: %w", err)
	}
	return cmd.Wait()
}

// startOn starts a command with all its threads and children confined to a CPU.
func startOn(cpu int, cmd *exec.Cmd) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, only unix.CPUSet
	only.Set(cpu)
	if err := errors.Join(unix.SchedGetaffinity(0, &before), unix.SchedSetaffinity(0, &only)); err != nil {
		return err
	}
	return errors.Join(cmd.Start(), unix.SchedSetaffinity(0, &before))
}

func newLab() (l *lab, err error) {
	l = &lab{}
	if l.relayCPU, err = strconv.Atoi(os.Getenv(relayCPUVariable)); err != nil {
		return nil, err
	}
	if l.players, err = netns.NewHost("players", "198.18.0"); err != nil {
		return nil, err
	}
	if l.servers, err = netns.NewHost("servers", "198.18.1"); err != nil {
		return nil, err
	}
	err = errors.Join(
		netns.IP("link set lo up", "route add 198.19.0.0/16 via 198.18.1.2"),
		l.servers.IP("route add local 198.19.0.0/16 dev lo"),
		netns.Sysctl("ipv4/ip_forward", "1"))
	if err != nil {
		return nil, err
	}
	l.dir, err = os.MkdirTemp("", "relay-bench")
	return l, err
}

func (l *lab) close() { _ = os.RemoveAll(l.dir) }

// serverAddr gives each server an address of its own, as a Pod has.
func serverAddr(i int) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{198, 19, byte(i / 250), byte(i%250 + 1)}), gamePort)
}

func publicAddr(i int) netip.AddrPort {
	return netip.AddrPortFrom(relayAddr, uint16(firstPublicPort+i))
}
