package tcp

import (
	"net/netip"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/route"
)

// Mapper asks agents to translate connections in their Pods' kernels, so that those need no header
// and no second hop. It is called on the worker's loop, and must not block.
type Mapper interface {
	// Translates reports whether a backend's sidecar is worth asking.
	Translates(r *route.Route, backend netip.AddrPort) bool

	// Map asks for a connection that is yet to be made from a source port. It calls done in a later round, unless it is cancelled.
	Map(r *route.Route, player, backend netip.AddrPort, sourcePort uint16, done func(mapped bool)) (cancel func())
}

// addDirectAttempt starts an attempt that connects once the backend's agent is ready for it, and reports whether it could.
func (c *conn) addDirectAttempt(backend netip.AddrPort) bool {
	w, r := c.listener.worker, &c.listener.gate.Route
	mapper := w.options.Mapper
	if !r.Policy.Sidecar.On() || mapper == nil || !mapper.Translates(r, backend) {
		return false
	}
	var (
		fd         int
		sourcePort uint16
		agent      = r.Policy.DialAddr(backend)
	)
	err := w.sourcePorts.Allocate(agent.Port(), func(port uint16) (err error) {
		if sourcePort = port; port == 0 {
			return unix.EADDRINUSE // the agent has to know the port before the kernel would choose it
		}
		fd, err = w.open(port, agent)
		return err
	})
	if err != nil {
		return false
	}
	a := c.newAttempt(fd, backend)
	a.cancelMapping = mapper.Map(r, c.dialer.player, backend, sourcePort, func(mapped bool) { a.mapped(mapped, agent) })
	return true
}

// mapped connects. Failing that, it starts again with a header, from another port in case a translation has come late.
func (a *attempt) mapped(ok bool, agent netip.AddrPort) {
	c := a.conn
	if a.cancelMapping = nil; !c.revalidate() {
		return
	}
	if a.direct = ok && connectSocket(a.fd, agent, c.dialer.dscp) == nil && a.watch() == nil; a.direct {
		return
	}
	a.remove()
	c.listener.worker.loop.Close(a.fd)
	if !c.addPlainAttempt(a.backend) {
		c.dial()
	}
}
