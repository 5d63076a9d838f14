// Package kerneltcp has the kernel forward TCP connections packet by packet, so that the game's
// own kernel faces the player's and the edge holds no socket and no byte.
//
// A tc program drops each SYN for such a route, and reports it here. If the gate admits the player,
// the connection gets its entries, and the SYN is sent on through a raw socket (listener.go).
// From then on this package only watches the entries (conn.go), and does what two sockets would have
// done: keepalive, timeouts and resets (inject.go). A connection that the kernel can't carry is given
// to the route's ordinary listener, and spliced.
//
// If the server has an agent, the game knows the connection by the player's own address. So any edge
// can take it over, which it does when it gets a segment from the middle of one.
//
// All of it runs on a loop of its own, where a slow system call delays no datagram.
package kerneltcp

import (
	"fmt"
	"log/slog"
	"maps"
	"math"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/control"
	"gameserver.relay/relay/internal/forward/loop"
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/nat"
	"gameserver.relay/relay/internal/forward/rawip"
	"gameserver.relay/relay/internal/forward/sock"
	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/wire/packet"
)

const (
	eventsPerRound = 64
	collectStep    = 512

	// The program hands SYNs to the host again this long after its process has stopped renewing its lease.
	leaseInterval = time.Second
	leaseTime     = 3 * leaseInterval

	// minSourcePorts bounds the connections to one server, and how soon it sees a port again.
	minSourcePorts = 4096
)

// Options are the settings of every connection.
type Options struct {
	Connections    int // that the kernel has room for
	ConnectTimeout time.Duration
	Keepalive      time.Duration
	ProxiedFrom    route.Networks // whose connections start with a PROXY header, and so are spliced
	DSCP           route.DSCP
	Control        control.Options
	SessionLog     meter.SessionLog // may be nil
	Log            *slog.Logger
}

// Worker is the state of the loop. It loads the program when the first route needs it.
type Worker struct {
	Counters meter.Counters

	options Options
	loop    *loop.Loop
	client  *control.Client

	started     bool
	err         error // why it couldn't start
	program     *nat.Edge
	links       *links
	local       *localRoutes
	raw         *rawip.Sender
	eventsFD    int
	sourcePorts []uint16
	lease       loop.Timer
	lost        uint64

	listeners  map[uint16][]*Listener
	agents     map[netip.AddrPort]int // with how many listeners have each
	conns      map[nat.Tuple]*conn    // by what each of their two entries matches
	stopping   bool
	handedOver bool
}

// NewWorker attaches the Worker to a loop.
func NewWorker(l *loop.Loop, o Options) *Worker {
	w := &Worker{options: o, loop: l, listeners: map[uint16][]*Listener{}, agents: map[netip.AddrPort]int{}, conns: map[nat.Tuple]*conn{}}
	w.client = control.NewClient(l, &w.Counters, o.Control)
	return w
}

func (w *Worker) start() error {
	if !w.started {
		if w.started, w.err = true, w.open(); w.err != nil {
			w.options.Log.Warn("the kernel can't forward TCP, so routes with tcp-path: kernel are spliced", "reason", w.err)
			w.Close(true)
		}
	}
	return w.err
}

func (w *Worker) open() (err error) {
	// No socket of the host's takes a port outside the ephemeral range by itself, so a connection's tuple is ours alone.
	ephemeral, _ := sock.EphemeralPorts()
	for port := 1024; port <= math.MaxUint16; port++ {
		if !ephemeral.Contains(uint16(port)) {
			w.sourcePorts = append(w.sourcePorts, uint16(port))
		}
	}
	if len(w.sourcePorts) < minSourcePorts {
		return fmt.Errorf("it needs %d source ports above 1023 that are outside net.ipv4.ip_local_port_range (%s)", minSourcePorts, ephemeral)
	}
	if w.raw, err = rawip.Open(); err != nil {
		return err
	}
	if w.program, err = nat.LoadEdge(w.options.Connections, w.options.DSCP, ephemeral); err != nil {
		return err
	}
	if w.local, err = followLocalRoutes(w.program, w.options.Log); err != nil {
		return err
	}
	if w.links, err = openLinks(w.program.Program(), w.options.Log); err != nil {
		return err
	}
	if w.eventsFD, err = unix.FcntlInt(uintptr(w.program.EventsFD()), unix.F_DUPFD_CLOEXEC, 0); err != nil { // the loop may close its own
		return err
	}
	if err = w.loop.Watch(w.eventsFD, unix.EPOLLIN, w); err != nil {
		w.loop.Close(w.eventsFD)
		return err
	}
	w.loop.Schedule(&w.lease, w.loop.Now(), w)
	return nil
}

// Activate has the program forward at once, and not only when the loop next runs its timers.
func (w *Worker) Activate() {
	if w.program != nil {
		w.Expire(w.loop.Now())
	}
}

// Expire renews the lease.
func (w *Worker) Expire(now time.Duration) {
	_ = w.program.Lease(now + leaseTime) // its size is right
	w.loop.Schedule(&w.lease, now+leaseInterval, w)
	w.links.refresh(now)
}

// Ready takes the program's events.
func (w *Worker) Ready(uint32) {
	for range eventsPerRound {
		e, ok := w.program.NextEvent()
		if !ok {
			return
		}
		switch c := w.conns[e.Tuple()]; {
		case c == nil && !e.Translated:
			w.newFlow(&e)
		case c == nil:
		case e.Translated:
			c.Expire(w.loop.Now())
		default:
			c.receive(&e)
		}
	}
}

// newFlow finds the route of a segment that is no connection's.
func (w *Worker) newFlow(e *nat.Event) {
	to := e.Destination.Addr()
	for _, l := range w.listeners[e.Destination.Port()] {
		if addr := l.gate.Route.Addr; l.admitting && (!addr.IsValid() || addr == to || addr.IsUnspecified() && addr.Is4() == to.Is4()) {
			l.newFlow(e)
			return
		}
	}
	w.giveToHost(e)
}

// giveToHost delivers a segment over loopback, where the program doesn't run. The
// host accepts the connection, or resets it, and the program then leaves it alone.
func (w *Worker) giveToHost(e *nat.Event) {
	if !e.Whole {
		e.Data, e.Flags = nil, e.Flags&^packet.FIN
	}
	w.send(e.Segment)
}

// send ignores a failure, which TCP takes for a loss.
func (w *Worker) send(s packet.Segment) { _ = w.raw.SendSegment(s) }

// updatePort tells the program what a port is used for now.
func (w *Worker) updatePort(port uint16) {
	var uses nat.Uses
	for _, l := range w.listeners[port] {
		if l.admitting {
			uses |= nat.Public
		}
		if l.admitting && l.gate.Route.Policy.Sidecar.On() {
			uses |= nat.Resumes
		}
	}
	_ = w.program.SetUses(port, uses) // every port has its place
}

// Collect brings the counters up to date in steps, so that SYNs don't wait long. Call the result on the loop until it returns true.
func (w *Worker) Collect() (step func() (done bool)) {
	if w.program == nil {
		return func() bool { return true }
	}
	lost := w.program.Lost()
	w.Counters.Drops[meter.ReceiveOverflow] += lost - w.lost
	w.lost = lost
	left := slices.Collect(maps.Keys(w.conns))
	return func() bool {
		n := min(len(left), collectStep)
		for _, match := range left[:n] {
			if c := w.conns[match]; c != nil && match == c.fromPlayer {
				c.read()
			}
		}
		left = left[n:]
		return len(left) == 0
	}
}

// Stop is for before the process closes its listeners. Connections that another edge can resume are then not reset.
func (w *Worker) Stop() { w.stopping = true }

// Close is for after the loop has been abandoned, since its timers and tasks use the program. Unless the process has a successor,
// the program stays for the connections that are left, so that the host doesn't reset them before the load balancer has moved them.
func (w *Worker) Close(hasSuccessor bool) {
	if w.links != nil {
		_ = w.program.Lease(w.loop.Now())
		w.links.close(hasSuccessor || len(w.conns) == 0)
	}
	if w.local != nil {
		w.local.close()
	}
	if w.program != nil {
		w.program.Close()
	}
	if w.raw != nil {
		w.raw.Close()
	}
	w.program, w.links, w.local, w.raw = nil, nil, nil, nil
}
