package app

import (
	"context"
	"slices"
	"time"

	"gameserver.relay/relay/internal/admin"
	"gameserver.relay/relay/internal/forward"
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/peer"
	"gameserver.relay/relay/internal/route"
)

const (
	drainPollInterval = 100 * time.Millisecond
	drainLogInterval  = 10 * time.Second
)

// Drain is what a process waits for before it stops.
type Drain struct {
	Forwarder *forward.Forwarder
	Admin     *admin.Server
	Mesh      *peer.Mesh // may be nil
}

// WithDrain returns a context that ends once shutdown has ended and the process has drained.
//
// A draining process stays ready while it has sessions, because kube-proxy drops the UDP
// flows of a Pod that isn't. It also serves the new players that are still sent to it.
func (p *Process) WithDrain(shutdown context.Context, d Drain) context.Context {
	d.Admin.TrackDrain(func() bool { return shutdown.Err() != nil })
	ctx, stop := context.WithCancel(context.WithoutCancel(shutdown))
	context.AfterFunc(shutdown, func() {
		if d.Mesh != nil {
			d.Mesh.SetDraining()
		}
		p.drain(&d)
		stop()
	})
	return ctx
}

// drain waits until no player is left and nothing has arrived for the drain delay, or until the drain timeout.
func (p *Process) drain(d *Drain) {
	start, nextLog := time.Now(), time.Duration(0)
	timeout, cancel := context.WithTimeout(context.Background(), p.DrainTimeout)
	defer cancel()
	lastArrival, arrivals := start, d.arrivals(timeout)
	for ; ; time.Sleep(min(max(p.DrainDelay/20, drainPollInterval), time.Second)) {
		if p.DrainDelay > 0 {
			if n := d.arrivals(timeout); n != arrivals {
				lastArrival, arrivals = time.Now(), n
			}
		}
		switch sessions, tunnels, waited := d.Forwarder.Live(), d.tunnels(timeout), time.Since(start); {
		case sessions == 0 && tunnels == 0 && time.Since(lastArrival) >= min(p.DrainDelay, p.DrainTimeout):
			p.Log.Info("drained", "after", waited.Round(time.Second))
			return
		case waited >= p.DrainTimeout:
			p.Log.Warn("the drain timeout has passed", "sessions", sessions)
			return
		case sessions == 0 && tunnels > 0 && waited >= p.DrainDelay && d.Admin.Ready():
			// Conntrack, or a load balancer that follows readiness, would otherwise keep these flows here until the timeout.
			p.Log.Info("no longer ready, so that the flows that are passed to peers go to another edge", "tunnels", tunnels)
			d.Admin.SetDrained()
		case waited >= nextLog:
			p.Log.Info("draining: a second signal stops at once", "sessions", sessions, "left", (p.DrainTimeout - waited).Round(time.Second),
				"tunnels", tunnels, "quiet", time.Since(lastArrival).Round(time.Second))
			nextLog += drainLogInterval
		}
	}
}

var notFromPlayers = []meter.Reason{meter.UnknownSource, meter.BadPeerDatagram, meter.NoPeer, meter.BadMessage, meter.OutboundDenied, meter.OutboundRate}

// arrivals is a number that grows with each sign that a load balancer still sends to the
// process: a datagram or a connection, whether or not it was admitted, or a health check.
func (d *Drain) arrivals(ctx context.Context) uint64 {
	stats, _ := d.Forwarder.Stats(ctx) // it fails only at the drain timeout
	udp, tcp := &stats.Protocols[route.UDP], &stats.Protocols[route.TCP]
	n := d.Admin.HealthChecks() + udp.Packets[meter.ToServer] + tcp.Opened
	for reason := range meter.Reasons {
		if !slices.Contains(notFromPlayers, reason) {
			n += udp.Drops[reason] + tcp.Drops[reason]
		}
	}
	return n + d.meshTraffic(ctx).Sent
}

func (d *Drain) tunnels(ctx context.Context) int { return d.meshTraffic(ctx).Tunnels }

func (d *Drain) meshTraffic(ctx context.Context) (t peer.Traffic) {
	if d.Mesh != nil {
		t, _ = d.Mesh.Traffic(ctx) // it fails only at the drain timeout
	}
	return t
}
