package kerneltcp

import (
	"errors"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync/atomic"

	"gameserver.relay/relay/internal/forward/admit"
	"gameserver.relay/relay/internal/forward/control"
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/nat"
	"gameserver.relay/relay/internal/route"
)

// maxPortTries bounds the search for a source port that is free with a backend.
const maxPortTries = 64

var (
	errOtherFamily = errors.New("the player and the server are of different IP families")
	errProxied     = errors.New("the load balancer starts the connection with a PROXY header")
	errNoAgent     = errors.New("no agent translates the connection in the server's Pod")
	errTableFull   = errors.New("the table is full: raise --offload-sessions")
	errNoPort      = errors.New("no source port is free")
)

// Listener is one route's connections. The route's listening socket is another worker's.
type Listener struct {
	worker    *Worker
	gate      *admit.Gate
	admitting bool // false once the route no longer asks for the kernel, which leaves its connections alone
	conns     map[*conn]struct{}
	nextPort  int
	agents    []netip.AddrPort // of its backends

	lastSpliced atomic.Pointer[error]
}

// Listen starts taking the SYNs of the gate's route, or says why the kernel can't.
func (w *Worker) Listen(gate *admit.Gate) (*Listener, error) {
	if err := w.start(); err != nil {
		return nil, err
	}
	gate.Counters, gate.AtSYN = &w.Counters, true
	l := &Listener{worker: w, gate: gate, conns: map[*conn]struct{}{}, nextPort: rand.N(len(w.sourcePorts))}
	w.listeners[gate.Route.Port] = append(w.listeners[gate.Route.Port], l)
	l.Update(gate.Route)
	return l, nil
}

// Wanted reports whether a route asks for the kernel, and is of a kind that can have it.
func Wanted(r *route.Route) bool {
	return r.Protocol == route.TCP && r.Policy.TCPPath == route.Kernel && r.CheckKernelTCP() == nil
}

// LastSpliced says why the last connection that had to be spliced was, if any was. It is for any goroutine.
func (l *Listener) LastSpliced() error {
	if err := l.lastSpliced.Load(); err != nil {
		return *err
	}
	return nil
}

// Update replaces the route, and resets the connections that it no longer allows.
func (l *Listener) Update(r route.Route) {
	w, continues := l.worker, r.KeepsSessionsOf(l.gate.Route)
	for c := range l.conns {
		if !continues || r.Exhaustive && !r.HasBackend(c.backend) {
			c.abort(meter.EndRouteChange) // while it is still the last owner's
		}
	}
	l.gate.Route, l.admitting = r, Wanted(&r)
	l.setAgents(agentsOf(&r))
	w.updatePort(r.Port)
	for c := range l.conns {
		if !r.Admits(c.fromPlayer.Source) {
			c.Evict(meter.Denied)
		}
	}
}

// Close resets the connections.
func (l *Listener) Close() {
	w, port := l.worker, l.gate.Route.Port
	if w.listeners[port] = slices.DeleteFunc(w.listeners[port], func(other *Listener) bool { return other == l }); len(w.listeners[port]) == 0 {
		delete(w.listeners, port)
	}
	if w.updatePort(port); !w.stopping {
		l.setAgents(nil)
	}
	for c := range l.conns {
		if !w.stopping || c.agent == nil || c.state != established {
			c.abort(meter.EndRouteChange)
		} else {
			c.read()
			c.record(meter.EndShutdown)
		}
	}
}

// newFlow takes a SYN, or a segment of a connection that another edge has carried.
func (l *Listener) newFlow(e *nat.Event) {
	w, r, player, now := l.worker, &l.gate.Route, e.Source, l.worker.loop.Now()
	backend, found := l.gate.RouteState.Balancer.Select(r, player.Addr(), nil, now)
	admit := l.gate.Admit
	if !found && !e.Opens() && len(r.Draining) > 0 { // the connection is not a newcomer's, if its agent knows it
		sameFamily := slices.IndexFunc(r.Draining, func(b netip.AddrPort) bool { return b.Addr().Is4() == player.Addr().Is4() })
		backend, found, admit = r.Draining[max(sameFamily, 0)], true, l.gate.AdmitMoved
	}
	switch {
	case w.options.ProxiedFrom.Contains(player.Addr()):
		l.splice(e, errProxied)
	case found && backend.Addr().Is4() != player.Addr().Is4():
		l.splice(e, errOtherFamily)
	case found && r.Policy.Sidecar.On() && !l.shouldAskAgent(e, backend):
		l.splice(e, errNoAgent)
	case !e.Opens() && !r.Policy.Sidecar.On():
		w.giveToHost(e)
	default:
		if refusal := admit(player, now); refusal != meter.None {
			l.refuse(e, refusal)
		} else if err := l.open(e, backend); err != nil {
			l.splice(e, err)
		}
	}
}

// shouldAskAgent is true of a silent Pod for a segment from the middle of a connection.
// Its agent may be restarting, and the host would reset a connection that the agent can still resume.
func (l *Listener) shouldAskAgent(e *nat.Event, backend netip.AddrPort) bool {
	r := &l.gate.Route
	pod := l.worker.client.Pod(r.Tenant, r.Policy.DialAddr(backend))
	return pod.Probe() || !e.Opens() && pod.Support() == control.Silent
}

// refuse lets a player try again if the rate is the reason. The gate takes a second try as a sign that the address is real.
func (l *Listener) refuse(e *nat.Event, reason meter.Reason) {
	if l.gate.Dropped(reason, 1); reason != meter.SessionRate {
		l.worker.send(e.Refusal())
	}
}

func (l *Listener) splice(e *nat.Event, why error) {
	if e.Opens() {
		l.lastSpliced.Store(&why)
	}
	l.worker.giveToHost(e)
}

// open makes a connection for a player who has been admitted.
func (l *Listener) open(e *nat.Event, backend netip.AddrPort) error {
	r := &l.gate.Route
	c, err := l.newConn(e.Tuple(), backend, r.Policy.DialAddr(backend))
	if err != nil {
		return err
	}
	if err := l.chooseSourcePort(c); err != nil {
		return err
	}
	if c.add(); r.Policy.Sidecar.On() {
		c.askAgent(e)
	} else {
		c.begin(e)
	}
	return nil
}

// newConn finds the routes of a connection that has no source port yet.
func (l *Listener) newConn(fromPlayer nat.Tuple, backend, dial netip.AddrPort) (c *conn, err error) {
	c = &conn{listener: l, fromPlayer: fromPlayer, backend: backend, opened: l.worker.loop.Now()}
	if c.serverHop, err = l.worker.links.hopTo(dial.Addr(), netip.Addr{}); err != nil {
		return nil, err
	}
	if c.playerHop, err = l.worker.links.hopTo(fromPlayer.Source.Addr(), fromPlayer.Destination.Addr()); err != nil {
		return nil, err
	}
	c.toServer = nat.Tuple{Protocol: route.TCP, Source: netip.AddrPortFrom(c.serverHop.source, 0), Destination: dial}
	return c, nil
}

// chooseSourcePort goes round the ports in order, so that the server sees each again as late as possible.
func (l *Listener) chooseSourcePort(c *conn) error {
	w := l.worker
	for range maxPortTries {
		l.nextPort = (l.nextPort + 1) % len(w.sourcePorts)
		if c.toServer.Source = netip.AddrPortFrom(c.serverHop.source, w.sourcePorts[l.nextPort]); w.conns[c.toServer.Reverse()] == nil {
			return nil
		}
	}
	l.nextPort = rand.N(len(w.sourcePorts))
	return errNoPort
}
