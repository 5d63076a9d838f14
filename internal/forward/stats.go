package forward

import (
	"context"
	"fmt"

	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/offload"
	"gameserver.relay/relay/internal/forward/ticketed"
	"gameserver.relay/relay/internal/forward/tlsterm"
	"gameserver.relay/relay/internal/route"
)

// Stats is all that has been counted since the start.
type Stats struct {
	Protocols         [2]meter.Counters
	Offload           offload.Stats // the kernel's part of those
	WorkerSessions    []uint64
	KernelConnections uint64
	Hellos            ticketed.Counters
	TLSConnections    uint64
	Handshakes        tlsterm.Stats
}

// Stats asks each worker for its counters. It fails if one is stuck.
func (f *Forwarder) Stats(ctx context.Context) (Stats, error) {
	var s Stats
	for i, w := range f.workers {
		var udp, tcp meter.Counters
		var hellos ticketed.Counters
		if err := f.call(ctx, i, func() { udp, tcp, hellos = w.udp.Counters, w.tcp.Counters, w.lock.Counters }); err != nil {
			return Stats{}, err
		}
		s.Hellos.Add(&hellos)
		s.Protocols[route.UDP].Add(&udp)
		s.Protocols[route.TCP].Add(&tcp)
		s.WorkerSessions = append(s.WorkerSessions, udp.Opened-udp.Ended+tcp.Opened-tcp.Ended)
	}
	for i, w := range f.tls.workers() {
		var tcp meter.Counters
		if err := w.loop.Call(ctx, func() { tcp = w.tcp.Counters }); err != nil {
			return Stats{}, fmt.Errorf("TLS worker %d doesn't answer: %w", i, err)
		}
		s.Protocols[route.TCP].Add(&tcp)
		s.TLSConnections += tcp.Opened - tcp.Ended
	}
	s.Handshakes = f.tls.stats()
	kernel, err := f.collectKernel(ctx)
	s.Protocols[route.TCP].Add(&kernel)
	s.KernelConnections = kernel.Opened - kernel.Ended
	if f.offload != nil && err == nil {
		s.Offload, err = f.offload.Stats()
		s.Protocols[route.UDP].Traffic.Add(&s.Offload.Traffic)
	}
	return s, err
}

// Responsive fails if a worker is stuck.
func (f *Forwarder) Responsive(ctx context.Context) error {
	for i := range f.workers {
		if err := f.call(ctx, i, func() {}); err != nil {
			return err
		}
	}
	_, err := f.TLSConnections(ctx)
	return err
}

// Live is the number of UDP sessions and TCP connections, with those that are in a TLS handshake.
func (f *Forwarder) Live() int64 { return f.tls.stats().InProgress + f.admission.Live() }
