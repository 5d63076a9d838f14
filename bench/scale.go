package main

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"gameserver.relay/relay/test/proc"
)

const (
	scaleServers     = 1000
	scalePlayers     = 100 // on each server
	scaleConnections = 8000

	// scaleWindow sessions are opened at a time, which overflows no queue.
	scaleWindow = 100
)

// scaleRun is what one contestant needed to hold many sessions. Memory is the
// peak resident size, in bytes.
type scaleRun struct {
	Contestant     string `json:"contestant"`
	Sessions       int    `json:"udpSessions"`
	Memory         int64  `json:"udpMemory"`
	Descriptors    int    `json:"udpDescriptors"`
	Connections    int    `json:"tcpConnections"`
	TCPMemory      int64  `json:"tcpAddedMemory"`
	TCPDescriptors int    `json:"tcpAddedDescriptors"`
}

func runScale(_ settings, l *lab, contestants []contestant, out *report) error {
	for _, c := range contestants {
		if c.command == nil {
			continue
		}
		fmt.Fprintln(os.Stderr, "scale:", c.name)
		run, err := holdSessions(l, c)
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		out.Scale = append(out.Scale, run)
	}
	return nil
}

func holdSessions(l *lab, c contestant) (run scaleRun, err error) {
	run.Contestant = c.name
	p := plan{servers: scaleServers, tcp: true}
	r, err := c.start(l, p)
	if err != nil {
		return run, err
	}
	defer r.stop()
	if run.Sessions, err = openSessions(l, r); err != nil {
		return run, err
	}
	before, err := r.usage()
	if err != nil {
		return run, err
	}
	run.Memory, run.Descriptors = before.PeakMemory, before.Descriptors

	if run.Sessions < scaleServers*scalePlayers { // it is out of descriptors, so TCP gets a fresh start
		r.stop()
		if r, err = c.start(l, p); err != nil {
			return run, err
		}
		defer r.stop()
		if before, err = r.usage(); err != nil {
			return run, err
		}
	}
	var after proc.Usage
	run.Connections, err = withConnections(l, r, func() (err error) {
		after, err = r.usage()
		return err
	})
	run.TCPMemory, run.TCPDescriptors = after.PeakMemory-before.Memory, after.Descriptors-before.Descriptors
	return run, err
}

// openSessions returns how many sessions were answered before the first that wasn't.
func openSessions(l *lab, r *running) (answered int, err error) {
	f, err := newField(l, scalePlayers, scaleServers)
	if err != nil {
		return 0, err
	}
	defer f.close()
	packet := make([]byte, packetSize)
	for sent := 0; sent < scaleServers*scalePlayers && answered == sent; {
		for range scaleWindow {
			sendTo(f.players[sent/scaleServers], packet, rawAddr(r.endpoint(sent%scaleServers)))
			sent++
		}
		for deadline := time.Now().Add(lossTimeout); answered < sent && time.Now().Before(deadline); {
			f.poll(func([]byte) { answered++ })
		}
	}
	return answered, nil
}

// withConnections calls measure while connections that have each carried a
// message both ways stand idle. It returns how many there were.
func withConnections(l *lab, r *running, measure func() error) (n int, err error) {
	var open []io.Closer
	defer func() {
		for _, c := range open {
			_ = c.Close()
		}
	}()
	var listener *net.TCPListener
	err = l.servers.Do(func() (err error) {
		listener, err = net.ListenTCP("tcp4", &net.TCPAddr{Port: gamePort})
		return err
	})
	if err != nil {
		return 0, err
	}
	open = append(open, listener)

	message := make([]byte, packetSize)
	pass := func(from, to net.Conn) error {
		_ = to.SetDeadline(time.Now().Add(lossTimeout))
		_, _ = from.Write(message)
		_, err := io.ReadFull(to, message)
		return err
	}
	err = l.players.Do(func() error {
		for ; n < scaleConnections; n++ {
			player, err := net.DialTimeout("tcp4", r.endpoint(n%scaleServers).String(), lossTimeout)
			if err != nil {
				return err
			}
			open = append(open, player)
			_ = listener.SetDeadline(time.Now().Add(lossTimeout))
			server, err := listener.Accept()
			if err != nil {
				return err
			}
			open = append(open, server)
			if err := cmp.Or(pass(player, server), pass(server, player)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		fmt.Fprintf(os.Stderr, "stopped after %d connections: %v\n", n, err)
	}
	return n, measure()
}
