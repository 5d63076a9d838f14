package edge

import (
	"context"
	"net/netip"

	"gameserver.relay/relay/internal/pinger"
)

// trackLatency needs the forwarder and the admin server.
func (e *edge) trackLatency() {
	if e.PingBackends {
		e.pinger = pinger.New(func() []netip.Addr { return e.forwarder.PingTargets("") })
	}
	e.status.TrackLatency(e.forwarder, e.pinger)
}

func (e *edge) pingBackends(ctx context.Context) {
	if e.pinger != nil {
		e.pinger.Run(ctx)
	}
}
