package connect

import (
	"context"
	"net"
	"net/netip"
	"time"

	"gameserver.relay/relay/ticket"
)

// watchInterval bounds how long a change of network goes unnoticed by a game that is only listening.
const watchInterval = 500 * time.Millisecond

// watch ends idle flows, and tells the others when this machine's way to the relay changes.
// It polls, since each system has its own way to announce that.
func (u *udp) watch(ctx context.Context) {
	for ; ctx.Err() == nil; pause(ctx, watchInterval) {
		u.endIdle()
		logged := false
		for _, f := range u.joined() {
			conn := f.conn.Load()
			source := sourceFor(conn)
			if source == f.source {
				continue
			}
			if f.source = source; !logged {
				logged = true
				u.logSource(source)
			}
			if source.IsValid() {
				conn.NetworkChanged()
			}
		}
	}
}

func (u *udp) logSource(source netip.Addr) {
	if source.IsValid() {
		u.log.Info("this machine's network has changed", "address", source.String())
	} else {
		u.log.Warn("this machine has lost its route to the relay")
	}
}

// sourceFor returns the address that the system would send from, or none if it has no route. Nothing is sent.
func sourceFor(conn *ticket.Conn) netip.Addr {
	probe, err := net.Dial("udp", conn.RemoteAddr().String())
	if err != nil {
		return netip.Addr{}
	}
	defer probe.Close()
	return probe.LocalAddr().(*net.UDPAddr).AddrPort().Addr()
}
