// Package direct has an edge's sessions and connections go to an agent's Pod with no header,
// once the agent has put a translation for each in the Pod's kernel.
//
// A connection asks before it is made. A UDP session starts with headers, so its first datagram
// waits for nothing, and drops them when the agent has delivered the last one that was sent.
// No datagram then overtakes another.
package direct

import (
	"net/netip"
	"time"

	"gameserver.relay/relay/internal/forward/control"
	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/wire/encap"
)

// Mapper is a udp.Mapper and a tcp.Mapper for one worker.
type Mapper struct {
	Client *control.Client

	// ConnectionLifetime is a silence that no live connection has, given keepalive.
	ConnectionLifetime time.Duration
}

// Translates reports whether a backend's sidecar is worth asking.
func (m *Mapper) Translates(r *route.Route, backend netip.AddrPort) bool {
	return m.Client.Pod(r.Tenant, r.Policy.DialAddr(backend)).Probe()
}

// Map asks for the translation of a connection.
func (m *Mapper) Map(r *route.Route, player, backend netip.AddrPort, sourcePort uint16, done func(mapped bool)) (cancel func()) {
	pod := m.Client.Pod(r.Tenant, r.Policy.DialAddr(backend))
	return pod.Ask(encap.Message{
		Type: encap.Map, Protocol: route.TCP, Edge: netip.AddrPortFrom(pod.Source(), sourcePort),
		Player: player, GamePort: backend.Port(), Lifetime: m.ConnectionLifetime,
	}, func(answer *encap.Message) { done(answer != nil && answer.Result == encap.Done) }).Cancel
}
