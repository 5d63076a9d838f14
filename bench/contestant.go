package main

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"gameserver.relay/relay/test/proc"
)

// contestant is a way of getting players' packets to servers.
type contestant struct {
	name, version string
	missing       error // why it can't run here

	// config and command are nil for plain routing.
	config  func(p plan, dir string) string
	command func(configFile, dir string) *exec.Cmd
}

// plan is what a contestant must forward: publicAddr(i) to serverAddr(i).
type plan struct {
	servers int
	tcp     bool // as well as UDP
}

// idleTimeout outlasts every run.
const idleTimeout = "300s"

func direct() contestant { return contestant{name: "direct"} }

// relay runs with its defaults, which on one CPU mean one worker.
func relay(name, binary string) contestant {
	_, err := exec.LookPath(binary)
	return contestant{
		name:    name,
		missing: err,
		config: func(p plan, _ string) string {
			protocol := "udp"
			if p.tcp {
				protocol = "tcpudp"
			}
			var b strings.Builder
			fmt.Fprintf(&b, "idle-timeout: %s\nroutes:\n", idleTimeout)
			for i := range p.servers {
				fmt.Fprintf(&b, "  - %s/%d=%s\n", protocol, publicAddr(i).Port(), serverAddr(i))
			}
			return b.String()
		},
		command: func(configFile, _ string) *exec.Cmd { return exec.Command(binary, "serve", "--config", configFile) },
	}
}

// running is a contestant that is ready for players.
type running struct{ cmd *exec.Cmd }

func (c contestant) start(l *lab, p plan) (*running, error) {
	if c.command == nil {
		return &running{}, nil
	}
	configFile, logFile := filepath.Join(l.dir, c.name+".conf"), filepath.Join(l.dir, c.name+".log")
	if err := os.WriteFile(configFile, []byte(c.config(p, l.dir)), 0o600); err != nil {
		return nil, err
	}
	log, err := os.Create(logFile)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	r := &running{c.command(configFile, l.dir)}
	r.cmd.Stdout, r.cmd.Stderr = log, log
	r.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	if err := startOn(l.relayCPU, r.cmd); err != nil {
		return nil, err
	}
	for range 100 {
		time.Sleep(100 * time.Millisecond)
		if listening(publicAddr(p.servers - 1).Port()) {
			time.Sleep(300 * time.Millisecond) // for its workers to start
			return r, nil
		}
	}
	r.stop()
	output, _ := os.ReadFile(logFile)
	return nil, fmt.Errorf("%s didn't start listening:\n%s", c.name, output)
}

func listening(port uint16) bool {
	v4, _ := os.ReadFile("/proc/net/udp")
	v6, _ := os.ReadFile("/proc/net/udp6")
	return strings.Contains(string(v4)+string(v6), fmt.Sprintf(":%04X ", port))
}

// endpoint is what the players of a server dial.
func (r *running) endpoint(server int) netip.AddrPort {
	if r.cmd == nil {
		return serverAddr(server)
	}
	return publicAddr(server)
}

func (r *running) usage() (proc.Usage, error) {
	if r.cmd == nil {
		return proc.Usage{}, nil
	}
	return proc.Read(r.cmd.Process.Pid)
}

func (r *running) stop() {
	if r.cmd != nil {
		_ = r.cmd.Process.Signal(syscall.SIGTERM)
		_ = r.cmd.Wait()
		r.cmd = nil
	}
}
